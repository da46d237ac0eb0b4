/* The algorithms among nodes. Each is a pure function from a shape to one node's schedule.
 *
 * A node sends only to its knomial_neighbours. Those are the nodes that it watches, and that it tells
 * when a group breaks, so a node that is waited for is always one whose fate will be heard of. */
#pragma once

#include "daemon/algorithms/schedule.h"

algorithm allreduce_knomial;
algorithm allreduce_scatter_allgather;
algorithm bcast_scatter_allgather;
