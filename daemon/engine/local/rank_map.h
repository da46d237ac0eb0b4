/* Maps a group's ranks to its nodes. Staging buffers hold blocks in the order of `ranks`, so that each
 * node's blocks are contiguous even if its ranks are not. */
#pragma once

#include "peer.pb-c.h"
#include "proto/base/base.h"

struct rank_map {
    uint32_t nodes, self;
    uint32_t *ranks; /* node by node, ascending on each */
    uint32_t *starts; /* node n has ranks[starts[n]] to ranks[starts[n + 1] - 1] */
    uint32_t *node_of; /* by rank */
    uint32_t runs, *run_nodes; /* a run is a sequence of consecutive ranks on one node */
    uint32_t own_runs;
    uint32_t most_members, most_runs; /* on any node */
};

/* Builds the map for node `self`. Returns 0, -ENOMEM, or -EINVAL if a rank is out of range, repeated or
 * out of order. Call rank_map_close even after a failure. */
int rank_map_open(struct rank_map *rank_map, const Pb__Formation *formation, uint32_t self);
/* Frees the map's arrays. Accepts a zeroed struct. */
void rank_map_close(struct rank_map *rank_map);

/* Returns the number of ranks on a node. */
static inline uint32_t rank_map_members(const struct rank_map *rank_map, uint32_t node)
{
    return rank_map->starts[node + 1] - rank_map->starts[node];
}
