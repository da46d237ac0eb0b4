/* A copy of the local state of a group or a pending join, as a message. It may outlive the original. */
#pragma once

#include "daemon/group/group.h"
#include "daemon/join/local_join.h"
#include "proto/shm/mpi_record.h"

struct snapshot {
    struct snapshot *prev, *next; /* for its owner's list */
    Pb__GroupView view;
    int64_t taken;
    size_t bytes; /* of memory that it holds */

    char name[GROUP_NAME_BYTES], cause[CAUSE_BYTES], label[COMM_LABEL_BYTES], mismatch[CAUSE_BYTES];
    struct snapshot_row {
        Pb__RankView view;
        Pb__CallView waits_in, message, **calls;
        size_t call_count;
        uint32_t idle_threads; /* of its process, that start no call while it waits; UINT32_MAX for all */
    } rows[];
};

/* Returns a new snapshot with up to `calls` recent calls of each member, and about `all_calls` at most in
 * total. Returns NULL if out of memory. */
struct snapshot *snapshot_of_group(const struct group *group, uint32_t calls, uint32_t all_calls);

/* Returns a new snapshot of a join, which must have a waiting rank. Returns NULL if out of memory. */
struct snapshot *snapshot_of_local_join(const struct local_join *join);

/* Frees the snapshot. Accepts NULL. */
void snapshot_free(struct snapshot *snapshot);
DEFINE_CLEANUP(struct snapshot *, snapshot_free)

/* Adds where each member of the group that it was taken of last made a call. */
void snapshot_add_sites(struct snapshot *snapshot, const struct group *group);

/* Limits the view to the last `calls` saved calls of each rank. The others are kept, and can be shown
 * later. */
void snapshot_show_calls(struct snapshot *snapshot, uint32_t calls);

/* The functions below are for building a snapshot. */

/* Returns one with room for `ranks` rows, or NULL if out of memory. */
struct snapshot *snapshot_new(const char *name, uint32_t uid, int64_t began, uint32_t ranks);

/* Appends a row for a rank on this node. */
struct snapshot_row *snapshot_add_row(struct snapshot *snapshot, const struct runtime *runtime, uint32_t rank,
                                      uint32_t pid);

/* Allocates the row's `calls`. Returns false if out of memory. */
bool snapshot_reserve_calls(struct snapshot *snapshot, struct snapshot_row *row, uint64_t count);

/* Gives the row a copy of the site, unless that is unknown or is in a library that only passes calls on. */
void snapshot_add_site(struct snapshot *snapshot, struct snapshot_row *row, const struct call_site *site);

/* Fills in a call's name and arguments. Its collective must be valid, or it must have a fault. */
void snapshot_describe_signature(const struct signature *signature, Pb__CallView *view);
