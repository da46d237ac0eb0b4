/* How losses are told. */
#include "daemon/group/wording.h"

#include <stdio.h>

void describe_death_in_join(const Pb__Joiner *joiner, const char *node, char cause[CAUSE_BYTES])
{
    char rank[RANK_TEXT_BYTES];
    rank_describe(joiner->rank, joiner->pid, node, rank);
    snprintf(cause, CAUSE_BYTES, "%s has died during the join", rank);
}

Pb__Joiner *lowest_joiner(const Pb__Party *party, size_t count)
{
    Pb__Joiner *lowest = party->joiners[0];
    for (size_t i = 1; i < count; i++)
        lowest = party->joiners[i]->rank < lowest->rank ? party->joiners[i] : lowest;
    return lowest;
}

void describe_lost_party(const struct roll *roll, const Pb__Party *party, size_t ranks, const char *what,
                         const char *why, char cause[CAUSE_BYTES])
{
    char rank[RANK_TEXT_BYTES], others[48] = " was";
    const Pb__Joiner *lowest = lowest_joiner(party, ranks);
    rank_describe(lowest->rank, lowest->pid, party->node, rank);
    if (ranks > 1)
        snprintf(others, sizeof(others), " and %zu more there were", ranks - 1);
    snprintf(cause, CAUSE_BYTES, "%s%s lost with %s (%s says: %s)", rank, others, what, roll->self.name, why);
}
