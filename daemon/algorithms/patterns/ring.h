/* The two halves of the ring algorithms. Each takes size - 1 hops, and leaves out empty blocks. */
#pragma once

#include "daemon/algorithms/patterns/schedule.h"

/* Which way round the data goes, and how much of each block. */
enum ring {
    RING_WHOLE,
    RING_FORWARD_HALF,
    RING_BACKWARD_HALF,
};

/* Each hop adds this node's block to the total that the previous hop brought. A block starts at the node
 * after its own, and ends at its own. Returns the step that gives this node's block its total. */
step_id ring_reduce(struct schedule *schedule, const struct shape *shape, enum ring ring);

/* Each hop forwards the block that the previous hop brought. */
void ring_gather(struct schedule *schedule, const struct shape *shape, step_id after);
