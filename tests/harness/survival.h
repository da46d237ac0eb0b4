/* Ranks that outlive others. A set of ranks has a bit for each one's rank in the job. */
#pragma once

#include "tests/harness/job.h"

#define RANK_BIT(rank) (UINT64_C(1) << (rank))

/* This is so long that the test times out before a shrink gives up on a rank. */
#define ENDLESS_MS ((int)(2 * TEST_TIMEOUT / MILLISECOND))

uint64_t job_ranks(const struct job *job);
uint64_t job_ranks_on(const struct job *job, int node);

/* Runs checked allreduces until one fails, and returns its status. Adds 1 to `*counter`, if given, after the
 * first. */
colld_status sum_until_failure(colld_group *group, size_t count, _Atomic int *counter);

/* Checks that the rank's group works, and has exactly these ranks in their old order. */
void check_members(const struct rank *rank, uint64_t members);

/* Swaps the rank's group, which had `before`, for a shrunk one, which must have `after`. */
void check_shrink(struct rank *rank, uint64_t before, uint64_t after);
