/* The reduce-scatter and allgather phases of the ring algorithms. Each takes size - 1 hops, and skips
 * empty blocks. */
#pragma once

#include "daemon/algorithms/patterns/schedule.h"

/* The direction in which data travels, and how much of each block. */
enum ring {
    RING_WHOLE,
    RING_FORWARD_HALF,
    RING_BACKWARD_HALF,
};

/* Ring reduce-scatter. Each hop reduces this node's copy of a block into the partial result from the
 * previous hop. Block n starts at node n + 1 and ends at node n. Returns the step that completes this
 * node's block. */
step_id ring_reduce_scatter(struct schedule *schedule, const struct shape *shape, enum ring ring);

/* Ring allgather, starting after step `after`. Each hop forwards the block that the previous hop brought. */
void ring_allgather(struct schedule *schedule, const struct shape *shape, step_id after);
