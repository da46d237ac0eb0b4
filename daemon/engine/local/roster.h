/* Where a group's ranks are. Blocks lie in a lane in the roster's order, so that each node's are together
 * whatever its ranks. */
#pragma once

#include "peer.pb-c.h"
#include "proto/base/base.h"

struct roster {
    uint32_t nodes, self;
    uint32_t *ranks; /* node by node, ascending on each */
    uint32_t *starts; /* node n's are from starts[n] up to starts[n + 1] */
    uint32_t *node_of; /* by rank */
    uint32_t runs, *run_nodes; /* of consecutive ranks on one node */
    uint32_t own_runs;
    uint32_t most_members, most_runs; /* on any node */
};

/* -EINVAL unless the formation has each rank once. roster_close accepts zeros. */
int roster_open(struct roster *roster, const Pb__Formation *formation, uint32_t self);
void roster_close(struct roster *roster);

static inline uint32_t roster_members(const struct roster *roster, uint32_t node)
{
    return roster->starts[node + 1] - roster->starts[node];
}
