/* Runs every node's real schedule in one process, taking steps in a seeded random order. */
#pragma once

#include "daemon/algorithms/schedule.h"

/* An element is the stretch of nodes that it sums. Only adjacent stretches, in order, can be added, so a
 * node that is missed, counted twice or taken out of turn shows. */
struct stretch {
    uint32_t first, end;
};

struct traffic {
    size_t most_bytes_sent, most_scratch_bytes; /* by any one node */
};

/* Node n starts with [n, n + 1) everywhere, and every node must end with `expected`. Fails the test on a
 * deadlock, a span out of bounds, or a message to a node that is no neighbour. */
struct traffic simulate(builder *build, struct shape shape, struct stretch expected, uint64_t *seed);
