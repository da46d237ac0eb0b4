/* How losses are told. */
#include "daemon/group/wording.h"

#include <stdio.h>

void describe_death_in_join(const Pb__Joiner *joiner, const char *node, char cause[CAUSE_BYTES])
{
    char rank[RANK_TEXT_BYTES];
    rank_describe(joiner->rank, joiner->pid, node, rank);
    snprintf(cause, CAUSE_BYTES, "%s has died during the join", rank);
}

void describe_lost_party(const struct roll *roll, const Pb__Party *party, size_t ranks, const char *what,
                         const char *why, char cause[CAUSE_BYTES])
{
    char rank[RANK_TEXT_BYTES], others[48] = " was";
    rank_describe(party->joiners[0]->rank, party->joiners[0]->pid, party->node, rank);
    if (ranks > 1)
        snprintf(others, sizeof(others), " and %zu more there were", ranks - 1);
    snprintf(cause, CAUSE_BYTES, "%s%s lost with %s (%s says: %s)", rank, others, what, roll->self.name, why);
}
