/* The main thread's copy of the data threads' latest link reports, so that collctl never waits for a data
 * thread. */
#pragma once

#include "control.pb-c.h"
#include "daemon/transport/links/rails.h"

/* Zero-initialize it. */
struct link_stats {
    struct reported_link *links; /* sorted by node, worker and rail */
    size_t count;
};

/* Adds or updates a link, or removes it if it is down. Drops the report if out of memory. */
void link_stats_update(struct link_stats *stats, const struct link_report *report);

/* Returns true if another rail has a link that is up between the same two workers. */
bool link_stats_has_other_rail(const struct link_stats *stats, const struct link_report *report);

/* Frees all links. The structure must not be used afterwards. */
void link_stats_clear(struct link_stats *stats);

/* Fills `list` with the links to `node`, and returns their number. `list` must have room for all of them.
 * The entries are valid until `stats` next changes. */
size_t link_stats_list(struct link_stats *stats, const struct devices *devices, uint32_t node,
                       Pb__LinkInfo **list);
