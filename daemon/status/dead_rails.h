/* The rails that do not reach some node, although another rail does. Jobs go on without them, so only a
 * report makes them known. */
#pragma once

#include "daemon/runtime/runtime.h"
#include "daemon/status/link_stats.h"

struct dead_rail {
    struct dead_rail *next;
    uint32_t node, rail;
    uint64_t incarnation; /* of that node's daemon */
    const char *why;
    int64_t since;
};

/* Adds or removes the report's rail in the list at `*rails`, and logs that. `links` has the links that are
 * up. */
void dead_rails_update(struct dead_rail **rails, const struct runtime *runtime,
                       const struct link_stats *links, const struct link_report *report);

/* Returns the length of the list. */
size_t dead_rails_count(const struct dead_rail *rails);

/* Frees the list. */
void dead_rails_free(struct dead_rail *rails);
