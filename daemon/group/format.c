/* Error messages about lost ranks. */
#include "daemon/group/format.h"

#include <stdio.h>

#include "daemon/group/name.h"

void describe_death_in_join(const Pb__JoiningRank *rank, const char *node, char cause[CAUSE_BYTES])
{
    snprintf(cause, CAUSE_BYTES, "%s has died during the join",
             rank_name(shown_rank(rank->channel, rank->rank), rank->pid, node).text);
}

Pb__JoiningRank *lowest_joining_rank(const Pb__Offer *offer, size_t count)
{
    Pb__JoiningRank *lowest = offer->joining_ranks[0];
    for (size_t i = 1; i < count; i++)
        lowest = offer->joining_ranks[i]->rank < lowest->rank ? offer->joining_ranks[i] : lowest;
    return lowest;
}

void describe_lost_group_node(const struct node_table *node_table, const Pb__GroupNode *group_node,
                              const char *what, const char *why, char cause[CAUSE_BYTES])
{
    char rank[RANK_TEXT_BYTES], others[48] = " was";
    rank_describe(group_node->ranks[0], group_node->pids[0], group_node->node, rank);
    if (group_node->n_ranks > 1)
        snprintf(others, sizeof(others), " and %zu more there were", group_node->n_ranks - 1);
    snprintf(cause, CAUSE_BYTES, "%s%s lost with %s (%s says: %s)", rank, others, what, node_table->self.name,
             why);
}

void describe_lost_joining_ranks(const struct node_table *node_table, const Pb__Offer *offer, size_t count,
                                 const char *why, char cause[CAUSE_BYTES])
{
    Pb__JoiningRank *lowest = lowest_joining_rank(offer, count);
    uint32_t rank = shown_rank(lowest->channel, lowest->rank);
    const Pb__GroupNode group_node = {
        .node = offer->group_node->node, .n_ranks = count, .ranks = &rank, .pids = &lowest->pid};
    describe_lost_group_node(node_table, &group_node, ITS_DAEMON, why, cause);
}
