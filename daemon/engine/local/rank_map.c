/* Maps a group's ranks to its nodes. */
#include "daemon/engine/local/rank_map.h"

#include <errno.h>
#include <string.h>

static int add_group_node(struct rank_map *rank_map, const Pb__Formation *formation, uint32_t node)
{
    const Pb__GroupNode *group_node = formation->group_nodes[node];
    uint32_t *ranks = rank_map->ranks + rank_map->starts[node], runs = 0;

    for (size_t i = 0; i < group_node->n_ranks; i++) {
        ranks[i] = group_node->ranks[i];
        if (ranks[i] >= formation->size || rank_map->node_of[ranks[i]] != UINT32_MAX ||
            (i && ranks[i] < ranks[i - 1]))
            return -EINVAL;
        rank_map->node_of[ranks[i]] = node;
        runs += !i || ranks[i] != ranks[i - 1] + 1;
    }

    rank_map->starts[node + 1] = rank_map->starts[node] + (uint32_t)group_node->n_ranks;
    rank_map->most_members = MAX(rank_map->most_members, rank_map_members(rank_map, node));
    rank_map->most_runs = MAX(rank_map->most_runs, runs);
    if (node == rank_map->self)
        rank_map->own_runs = runs;
    return 0;
}

int rank_map_open(struct rank_map *rank_map, const Pb__Formation *formation, uint32_t self)
{
    const size_t size = formation->size, nodes = formation->n_group_nodes;
    uint32_t *memory = calloc(3 * size + nodes + 1, sizeof(*memory));
    if (!memory)
        return -ENOMEM;
    *rank_map = (struct rank_map){
        .nodes = (uint32_t)nodes,
        .self = self,
        .ranks = memory,
        .node_of = memory + size,
        .run_nodes = memory + 2 * size,
        .starts = memory + 3 * size,
    };
    memset(rank_map->node_of, 0xff, size * sizeof(*memory));

    int r = 0;
    for (uint32_t node = 0; node < nodes && r == 0; node++)
        r = add_group_node(rank_map, formation, node);
    for (size_t rank = 0; rank < size; rank++)
        if (!rank || rank_map->node_of[rank] != rank_map->node_of[rank - 1])
            rank_map->run_nodes[rank_map->runs++] = rank_map->node_of[rank];
    return r;
}

void rank_map_close(struct rank_map *rank_map)
{
    free(rank_map->ranks);
}
