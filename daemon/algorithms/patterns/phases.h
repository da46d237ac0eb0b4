/* The phases that the k-nomial algorithms share. A phase adds steps to a schedule. If it returns a step,
 * the phase is complete when that step is. */
#pragma once

#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/algorithms/patterns/schedule.h"

/* Returns the part of the vector that this node is responsible for at the start of `round`. Each earlier
 * round has divided it among that round's nodes. */
struct span share_of(const struct shape *shape, const struct knomial *knomial, uint32_t round);

/* Returns the blocks of the range of nodes that the node with this digit represents in a round. */
struct span range_of(const struct shape *shape, const struct knomial *knomial,
                     const struct subgroup *subgroup, uint32_t digit);

/* Sends an extra's data to its proxy, which reduces it into its own. */
step_id phase_fold(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial);

/* Sends `span` from a proxy to its extra. */
void phase_unfold(struct schedule *schedule, const struct knomial *knomial, struct span span, step_id after);

/* A reduce-scatter: runs every round of phase_reduce, leaving each core node with its part fully reduced. */
step_id phase_reduce_scatter(struct schedule *schedule, const struct shape *shape,
                             const struct knomial *knomial, step_id after);

/* One round of reduction: sends each peer its entry of `spans`, and reduces what the peers send into this
 * node's entry. */
step_id phase_reduce(struct schedule *schedule, const struct knomial *knomial,
                     const struct subgroup *subgroup, const struct span *spans, step_id after);

/* One round of allgather: exchanges this node's part for the peers' parts. `holder` is the digit of a node
 * that already has all parts, or NODE_NONE. */
step_id phase_allgather(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial,
                        uint32_t round, uint32_t holder, step_id after);
