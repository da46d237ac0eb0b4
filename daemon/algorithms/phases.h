/* The parts that the k-nomial algorithms share. Each returns the step that ends it. */
#pragma once

#include "daemon/algorithms/knomial.h"
#include "daemon/algorithms/schedule.h"

static inline struct span whole_of(const struct shape *shape)
{
    return (struct span){BUFFER_DATA, 0, shape->count * shape->element_bytes};
}

/* One of `parts` near-equal blocks of whole elements. */
struct span block_of(const struct shape *shape, struct span span, uint32_t parts, uint32_t part);

/* What this node answers for in `round`, when each round before it has left it one block of what it had. */
struct span share_of(const struct shape *shape, const struct knomial *knomial, uint32_t round);

/* Adds an extra's data to its proxy's. An extra also expects the result here, and has no other steps. */
step_id phase_fold(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial);

/* A proxy sends its extra the result. */
void phase_unfold(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial,
                  step_id after);

/* One meeting: sends each other node its entry of `spans`, and adds what they send to this node's. */
step_id phase_reduce(struct schedule *schedule, const struct knomial *knomial, const struct meeting *meeting,
                     const struct span *spans, step_id after);

/* One meeting: trades this node's block of its share for the others'. The node with the digit `holder`
 * has them all already; NODE_NONE if none has. */
step_id phase_allgather(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial,
                        uint32_t round, uint32_t holder, step_id after);
