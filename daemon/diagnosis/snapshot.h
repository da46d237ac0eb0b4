/* This node's share of a group or of a join, copied into a message. It outlives what it shows. */
#pragma once

#include "daemon/group/group.h"
#include "daemon/join/local_join.h"

struct snapshot {
    struct snapshot *prev, *next; /* for its owner */
    Pb__GroupView view;
    int64_t taken;
    size_t bytes; /* of memory that it holds */

    char name[GROUP_NAME_BYTES], cause[CAUSE_BYTES];
    struct snapshot_row {
        Pb__RankView view;
        Pb__CallView waits_in, *calls, **listed;
        size_t call_count;
    } rows[];
};

/* With up to `calls` of each member's last calls, but no more than about `all_calls` together. These two
 * return NULL if there is no memory. */
struct snapshot *snapshot_of_group(const struct group *group, uint32_t calls, uint32_t all_calls);
/* The local join must have a joining rank. */
struct snapshot *snapshot_of_local_join(const struct local_join *local_join);
/* Accepts NULL. */
void snapshot_free(struct snapshot *snapshot);

/* Has the view show no more than the last `calls` of those that it holds for each rank. */
void snapshot_show_calls(struct snapshot *snapshot, uint32_t calls);
