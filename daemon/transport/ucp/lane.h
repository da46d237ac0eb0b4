/* Finds out what UCX expects of an RDMA port. UCP has no query for that, but it asks UCT when it creates a
 * worker. So this module interposes uct_iface_query, and notes the answers. */
#pragma once

#include "peer.pb-c.h"

/* From now on, keeps in `lane` the figures of the fastest RC interface that this thread opens. NULL ends
 * that. */
void lane_catch(Pb__Lane *lane);
