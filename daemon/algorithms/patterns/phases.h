/* The parts that the k-nomial algorithms share. Each returns the step that ends it. */
#pragma once

#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/algorithms/patterns/schedule.h"

/* What this node answers for in `round`, when each round before it has left it one block of what it had. */
struct span share_of(const struct shape *shape, const struct knomial *knomial, uint32_t round);

/* The blocks of the stretch of nodes that the one with this digit stands for in a meeting. */
struct span stretch_of(const struct shape *shape, const struct knomial *knomial,
                       const struct meeting *meeting, uint32_t digit);

/* Adds an extra's data to its proxy's. */
step_id phase_fold(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial);

/* A proxy sends its extra `span`. */
void phase_unfold(struct schedule *schedule, const struct knomial *knomial, struct span span, step_id after);

/* Rounds of phase_reduce that leave each node of the core the total of its share of the vector. */
step_id phase_scatter_reduce(struct schedule *schedule, const struct shape *shape,
                             const struct knomial *knomial, step_id after);

/* One meeting: sends each other node its entry of `spans`, and adds what they send to this node's. */
step_id phase_reduce(struct schedule *schedule, const struct knomial *knomial, const struct meeting *meeting,
                     const struct span *spans, step_id after);

/* One meeting: trades this node's block of its share for the others'. The node with the digit `holder`
 * has them all already; NODE_NONE if none has. */
step_id phase_allgather(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial,
                        uint32_t round, uint32_t holder, step_id after);
