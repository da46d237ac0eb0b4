/* Where a group's ranks are. Blocks lie in a pipeline slot in the rank map's order, so that each node's are
 * together whatever its ranks. */
#pragma once

#include "peer.pb-c.h"
#include "proto/base/base.h"

struct rank_map {
    uint32_t nodes, self;
    uint32_t *ranks; /* node by node, ascending on each */
    uint32_t *starts; /* node n's are from starts[n] up to starts[n + 1] */
    uint32_t *node_of; /* by rank */
    uint32_t runs, *run_nodes; /* of consecutive ranks on one node */
    uint32_t own_runs;
    uint32_t most_members, most_runs; /* on any node */
};

/* -EINVAL unless the formation has each rank once. rank_map_close accepts zeros. */
int rank_map_open(struct rank_map *rank_map, const Pb__Formation *formation, uint32_t self);
void rank_map_close(struct rank_map *rank_map);

static inline uint32_t rank_map_members(const struct rank_map *rank_map, uint32_t node)
{
    return rank_map->starts[node + 1] - rank_map->starts[node];
}
