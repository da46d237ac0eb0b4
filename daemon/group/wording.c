/* How losses are told. */
#include "daemon/group/wording.h"

#include <stdio.h>

void describe_death_in_join(const Pb__Joiner *joiner, const char *node, char cause[CAUSE_BYTES])
{
    char rank[RANK_TEXT_BYTES];
    rank_describe(joiner->rank, joiner->pid, node, rank);
    snprintf(cause, CAUSE_BYTES, "%s has died during the join", rank);
}

Pb__Joiner *lowest_joiner(const Pb__Offer *offer, size_t count)
{
    Pb__Joiner *lowest = offer->joiners[0];
    for (size_t i = 1; i < count; i++)
        lowest = offer->joiners[i]->rank < lowest->rank ? offer->joiners[i] : lowest;
    return lowest;
}

void describe_lost_party(const struct roll *roll, const Pb__Party *party, const char *what, const char *why,
                         char cause[CAUSE_BYTES])
{
    char rank[RANK_TEXT_BYTES], others[48] = " was";
    rank_describe(party->ranks[0], party->pids[0], party->node, rank);
    if (party->n_ranks > 1)
        snprintf(others, sizeof(others), " and %zu more there were", party->n_ranks - 1);
    snprintf(cause, CAUSE_BYTES, "%s%s lost with %s (%s says: %s)", rank, others, what, roll->self.name, why);
}

void describe_lost_joiners(const struct roll *roll, const Pb__Offer *offer, size_t count, const char *why,
                           char cause[CAUSE_BYTES])
{
    Pb__Joiner *lowest = lowest_joiner(offer, count);
    const Pb__Party party = {
        .node = offer->party->node, .n_ranks = count, .ranks = &lowest->rank, .pids = &lowest->pid};
    describe_lost_party(roll, &party, ITS_DAEMON, why, cause);
}
