/* Decides whether a group is stuck, and which ranks it is waiting for. */
#pragma once

#include "daemon/analysis/findings.h"

/* Fills in the finding's state, call, awaited ranks and summary. The caller frees the summary. On entry,
 * `awaited` must have room for all the ranks, and `troubled` must be set if a node knows of a failure.
 * `parent` is the group that is being shrunk, or NULL. Returns 0 or -ENOMEM. */
int analyze_finding(Pb__Finding *finding, const Pb__Finding *parent, const struct evidence *evidence);

/* Returns true if an analysed group is stuck in a collective, which then waits for its `awaited` ranks. */
bool finding_is_stuck_in_collective(const Pb__Finding *finding);

/* Returns the place of a rank among the finding's, or NULL if no node has reported it. */
Pb__RankView *const *finding_find_rank(const Pb__Finding *finding, uint32_t rank);

/* Orders groups by how well they stand for their job: the largest first, and then the one that the others are
 * named after. */
int finding_compare_importance(const Pb__Finding *a, const Pb__Finding *b);
