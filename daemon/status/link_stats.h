/* The main thread's copy of the data threads' latest link reports, so that collctl never waits for a data
 * thread. */
#pragma once

#include "control.pb-c.h"
#include "daemon/runtime/runtime.h"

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

/* Fills in the `links` and `data` of a node's `peer`. `links` must have room for all of them. The entries are
 * valid until `stats` next changes. */
void link_stats_describe(struct link_stats *stats, const struct runtime *runtime, uint32_t node,
                         Pb__PeerInfo *peer);
