/* The groups of communicators that have just been freed. Libraries often duplicate a communicator for each of
 * their calls, and a join takes far longer than the duplication. So a new communicator with the same ranks
 * takes over a spare group.
 *
 * A thread leaves a spare group after a short time. A rank that goes on using a communicator that others have
 * freed then gets its error. That thread lives only while there are spare groups, and never calls MPI. */
#pragma once

#include "colld.h"
#include "proto/base/base.h"
#include "proto/base/clock.h"

/* A program that makes communicators less often than this spends under 1% of its time on their joins. */
#define SPARE_TIME (100 * MILLISECOND)

/* What tells a group from the job's others. */
struct group_identity {
    uint64_t ranks_hash;
    int first; /* its rank 0, as a rank of MPI_COMM_WORLD */
    int64_t serial; /* among the groups that have had that rank 0 */
};

struct formed_group {
    colld_group *group;
    struct group_identity identity;
};

/* Takes a group whose calls have all succeeded. Leaves it at once if there is no room. */
void spare_groups_add(struct formed_group formed);

/* Removes and returns the oldest spare group with these ranks. Its `group` is NULL if there is none. */
struct formed_group spare_groups_take(uint64_t ranks_hash);

/* Leaves every spare group. */
void spare_groups_clear(void);

/* Does spare_groups_clear, and joins the thread. */
void spare_groups_end(void);
