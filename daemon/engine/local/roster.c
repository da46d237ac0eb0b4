/* Where a group's ranks are. */
#include "daemon/engine/local/roster.h"

#include <errno.h>
#include <string.h>

static int add_party(struct roster *roster, const Pb__Formation *formation, uint32_t node)
{
    const Pb__Party *party = formation->parties[node];
    uint32_t *ranks = roster->ranks + roster->starts[node], runs = 0;

    for (size_t i = 0; i < party->n_ranks; i++) {
        ranks[i] = party->ranks[i];
        if (ranks[i] >= formation->size || roster->node_of[ranks[i]] != UINT32_MAX ||
            (i && ranks[i] < ranks[i - 1]))
            return -EINVAL;
        roster->node_of[ranks[i]] = node;
        runs += !i || ranks[i] != ranks[i - 1] + 1;
    }

    roster->starts[node + 1] = roster->starts[node] + (uint32_t)party->n_ranks;
    roster->most_members = MAX(roster->most_members, roster_members(roster, node));
    roster->most_runs = MAX(roster->most_runs, runs);
    if (node == roster->self)
        roster->own_runs = runs;
    return 0;
}

int roster_open(struct roster *roster, const Pb__Formation *formation, uint32_t self)
{
    const size_t size = formation->size, nodes = formation->n_parties;
    uint32_t *memory = calloc(3 * size + nodes + 1, sizeof(*memory));
    if (!memory)
        return -ENOMEM;
    *roster = (struct roster){
        .nodes = (uint32_t)nodes,
        .self = self,
        .ranks = memory,
        .node_of = memory + size,
        .run_nodes = memory + 2 * size,
        .starts = memory + 3 * size,
    };
    memset(roster->node_of, 0xff, size * sizeof(*memory));

    int r = 0;
    for (uint32_t node = 0; node < nodes && r == 0; node++)
        r = add_party(roster, formation, node);
    for (size_t rank = 0; rank < size; rank++)
        if (!rank || roster->node_of[rank] != roster->node_of[rank - 1])
            roster->run_nodes[roster->runs++] = roster->node_of[rank];
    return r;
}

void roster_close(struct roster *roster)
{
    free(roster->ranks);
}
