/* A copy of the local state of a group or a pending join, as a message. It may outlive the original. */
#pragma once

#include "daemon/group/group.h"
#include "daemon/join/local_join.h"

struct snapshot {
    struct snapshot *prev, *next; /* for its owner's list */
    Pb__GroupView view;
    int64_t taken;
    size_t bytes; /* of memory that it holds */

    char name[GROUP_NAME_BYTES], cause[CAUSE_BYTES];
    struct snapshot_row {
        Pb__RankView view;
        Pb__CallView waits_in, message, **calls;
        size_t call_count;
    } rows[];
};

/* Returns a new snapshot with up to `calls` recent calls of each member, and about `all_calls` at most in
 * total. Returns NULL if out of memory. */
struct snapshot *snapshot_of_group(const struct group *group, uint32_t calls, uint32_t all_calls);

/* Returns a new snapshot of a join, which must have a waiting rank. Returns NULL if out of memory. */
struct snapshot *snapshot_of_local_join(const struct local_join *join);

/* Frees the snapshot. Accepts NULL. */
void snapshot_free(struct snapshot *snapshot);

/* Limits the view to the last `calls` saved calls of each rank. The others are kept, and can be shown
 * later. */
void snapshot_show_calls(struct snapshot *snapshot, uint32_t calls);
