/* What the data threads have last said of their links, kept so that collctl never waits for one. */
#pragma once

#include "control.pb-c.h"
#include "daemon/transport/links/rails.h"

/* Starts as zeros. */
struct link_stats {
    struct reported_link *links; /* by node, worker and rail */
    size_t count;
};

/* A report that finds no memory is dropped. */
void link_stats_note(struct link_stats *link_stats, const struct link_report *report);
void link_stats_clear(struct link_stats *link_stats);

/* Fills `list`, which has room for all links, with those to a node. Returns their number. They last until the
 * link statistics next changes. */
size_t link_stats_list(struct link_stats *link_stats, const struct devices *devices, uint32_t node,
                       Pb__LinkInfo **list);
