/* Counts the survivors of a failed group. */
#include "daemon/join/survivor_query.h"

#include "daemon/transport/links/heartbeat.h"
#include "daemon/util/timer.h"

#define POLL_INTERVAL (100 * MILLISECOND)

struct polled_node {
    uint32_t node;
    int64_t asked_at; /* 0 unless an answer is outstanding */
    bool was_unreachable; /* when it was asked */
    bool answered;
    bool cut; /* a link has failed since its last answer; reconnecting may still work */
    bool lost; /* a connection attempt made during this query has failed too */
    uint32_t present, asking, admitted;
};

struct survivor_query {
    struct joins *joins;
    struct join_table *join_table;
    survivor_query_done *done;
    Pb__SurvivorQuery question;
    struct event *timer;
    int64_t began, next_poll;
    bool recounting;
    bool fetching; /* a node has been asked for the successor in this round */
    uint32_t count;
    struct polled_node polled_nodes[]; /* sorted by node */
};

static int compare_polled_nodes(const void *a, const void *b)
{
    return ORDER(((const struct polled_node *)a)->node, ((const struct polled_node *)b)->node);
}

static struct polled_node *polled_node_of(struct survivor_query *survivor_query, uint32_t node)
{
    return bsearch(&(struct polled_node){.node = node}, survivor_query->polled_nodes, survivor_query->count,
                   sizeof(struct polled_node), compare_polled_nodes);
}

/* Returns true if the node counts as having no survivors. A node that was already unreachable gets a new
 * connection attempt, but only SUSPECT_AFTER to answer it instead of peer_timeout. */
static bool is_excluded(const struct survivor_query *survivor_query, const struct polled_node *polled_node)
{
    const bool connect_timed_out =
        polled_node->was_unreachable && clock_now() - polled_node->asked_at > SUSPECT_AFTER;
    return (polled_node->lost || connect_timed_out) &&
           peers_state(survivor_query->joins->runtime->peers, polled_node->node) == PEER_UNREACHABLE &&
           !peers_is_restarting(survivor_query->joins->runtime->peers, polled_node->node);
}

static void ask_polled_node(const struct survivor_query *survivor_query, struct polled_node *polled_node,
                            bool wants_successor)
{
    Pb__SurvivorQuery question = survivor_query->question;

    question.wants_successor = wants_successor;
    if (clock_now() - survivor_query->began <
        survivor_query->joins->runtime->node_table->config->peer_timeout) {
        question.uid = (uint32_t)survivor_query->join_table->name.uid;
        question.name = survivor_query->join_table->name.text;
    }
    const enum peer_state state = peers_state(survivor_query->joins->runtime->peers, polled_node->node);
    polled_node->was_unreachable = state == PEER_UNREACHABLE;
    if (state != PEER_CONNECTED)
        peers_redial(survivor_query->joins->runtime->peers, polled_node->node);
    polled_node->asked_at = clock_now();
    peers_send(survivor_query->joins->runtime->peers, polled_node->node,
               NOTICE(SURVIVOR_QUERY, .survivor_query = &question));
}

static void ask(struct survivor_query *survivor_query)
{
    for (struct polled_node *polled_node = survivor_query->polled_nodes;
         polled_node < survivor_query->polled_nodes + survivor_query->count; polled_node++)
        if (!polled_node->asked_at && !is_excluded(survivor_query, polled_node))
            ask_polled_node(survivor_query, polled_node, false);
    survivor_query->next_poll = clock_now() + POLL_INTERVAL;
    survivor_query->fetching = false;
}

/* Updates each node's count of admitted ranks. Returns true if any of them has timed out. */
static bool count_admitted(struct survivor_query *survivor_query)
{
    bool expired = false;

    for (uint32_t i = 0; i < survivor_query->count; i++)
        survivor_query->polled_nodes[i].admitted = 0;
    for (const struct entry *entry = survivor_query->join_table->entries; entry; entry = entry->hh.next) {
        struct polled_node *polled_node = polled_node_of(survivor_query, entry->node);
        if (polled_node)
            polled_node->admitted = (uint32_t)entry->admitted;
        for (size_t i = 0; i < entry->admitted; i++)
            expired |= entry->offer->joining_ranks[i]->expired;
    }
    return expired;
}

/* After a timeout, waits only for ranks that have already called shrink, whose offers are on their way. */
static bool is_complete(struct survivor_query *survivor_query)
{
    const bool expired = count_admitted(survivor_query);
    bool answered = true, admitted = survivor_query->join_table->admitted > 0;

    for (const struct polled_node *polled_node = survivor_query->polled_nodes;
         polled_node < survivor_query->polled_nodes + survivor_query->count; polled_node++) {
        if (is_excluded(survivor_query, polled_node))
            continue;
        answered &= polled_node->answered;
        admitted &= polled_node->admitted >= (expired ? polled_node->asking : polled_node->present);
    }
    survivor_query->recounting &= admitted;
    return answered && admitted;
}

/* Some nodes may have chosen another coordinator, which may have formed the group since they answered. So
 * all nodes are asked once more at the end. */
static void on_due(UNUSED int fd, UNUSED short what, void *context)
{
    struct survivor_query *survivor_query = context;
    const bool complete = is_complete(survivor_query);
    if (complete && survivor_query->recounting)
        return survivor_query->done(survivor_query->joins, survivor_query->join_table);

    for (uint32_t i = 0; complete && i < survivor_query->count; i++)
        survivor_query->polled_nodes[i].answered = false;
    survivor_query->recounting |= complete;
    if (complete || clock_now() >= survivor_query->next_poll)
        ask(survivor_query);
    timer_set(survivor_query->timer, POLL_INTERVAL);
}

void survivor_query_review(struct survivor_query *survivor_query)
{
    timer_set(survivor_query->timer, 0);
}

void survivor_query_take(struct survivor_query *survivor_query, uint32_t node,
                         const Pb__SurvivorCount *survivor_count)
{
    struct polled_node *polled_node = polled_node_of(survivor_query, node);
    if (!polled_node)
        return;

    *polled_node = (struct polled_node){node, .answered = !survivor_count->succeeded,
                                        .present = survivor_count->present, survivor_count->asking};
    if (survivor_count->succeeded && !survivor_query->fetching)
        ask_polled_node(survivor_query, polled_node, true);
    survivor_query->fetching |= survivor_count->succeeded;
    survivor_query_review(survivor_query);
}

void survivor_query_lose_node(struct survivor_query *survivor_query, uint32_t node, int64_t until)
{
    struct polled_node *polled_node = polled_node_of(survivor_query, node);
    if (polled_node && polled_node->asked_at <= until)
        *polled_node = (struct polled_node){node, .cut = true, .lost = until != NEVER || polled_node->cut};
    survivor_query_review(survivor_query);
}

void survivor_query_notify_absent(const struct survivor_query *survivor_query, const Pb__Notice *notice)
{
    for (uint32_t i = 0; i < survivor_query->count; i++)
        if (survivor_query->polled_nodes[i].answered && survivor_query->polled_nodes[i].present &&
            !survivor_query->polled_nodes[i].admitted)
            peers_send(survivor_query->joins->runtime->peers, survivor_query->polled_nodes[i].node, notice);
}

void survivor_query_free(struct survivor_query *survivor_query)
{
    if (!survivor_query)
        return;
    for (uint32_t i = 0; i < survivor_query->count; i++)
        peers_unwatch(survivor_query->joins->runtime->peers, survivor_query->polled_nodes[i].node);
    if (survivor_query->timer)
        event_free(survivor_query->timer);
    free(survivor_query);
}

struct survivor_query *survivor_query_new(struct joins *joins, struct join_table *join_table,
                                          const Pb__Offer *offer, survivor_query_done *done)
{
    struct survivor_query *survivor_query =
        malloc(sizeof(*survivor_query) + offer->n_old_nodes * sizeof(*survivor_query->polled_nodes));
    if (!survivor_query)
        return NULL;
    *survivor_query =
        (struct survivor_query){joins,
                                join_table,
                                done,
                                PB__SURVIVOR_QUERY__INIT,
                                .timer = evtimer_new(joins->runtime->base, on_due, survivor_query),
                                .began = clock_now()};
    if (!survivor_query->timer) {
        survivor_query_free(survivor_query);
        return NULL;
    }

    survivor_query->question.generation = offer->shrinks;
    survivor_query->question.ancestor = offer->ancestor;
    for (size_t i = 0; i < offer->n_old_nodes; i++) {
        const uint32_t node = node_table_find(joins->runtime->node_table, offer->old_nodes[i]);
        if (node != NODE_UNKNOWN) {
            survivor_query->polled_nodes[survivor_query->count++] = (struct polled_node){.node = node};
            peers_watch(joins->runtime->peers, node);
        }
    }
    qsort(survivor_query->polled_nodes, survivor_query->count, sizeof(*survivor_query->polled_nodes),
          compare_polled_nodes);
    return survivor_query;
}
