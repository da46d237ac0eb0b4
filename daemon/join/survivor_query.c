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
    struct polled_node nodes[]; /* sorted by node */
};

static int compare_polled_nodes(const void *a, const void *b)
{
    return ORDER(((const struct polled_node *)a)->node, ((const struct polled_node *)b)->node);
}

static struct polled_node *polled_node_of(struct survivor_query *query, uint32_t node)
{
    return bsearch(&(struct polled_node){.node = node}, query->nodes, query->count,
                   sizeof(struct polled_node), compare_polled_nodes);
}

/* Returns true if the node counts as having no survivors. A node that was already unreachable gets a new
 * connection attempt, but only SUSPECT_AFTER to answer it instead of peer_timeout. */
static bool is_excluded(const struct survivor_query *query, const struct polled_node *polled)
{
    const bool connect_timed_out = polled->was_unreachable && clock_now() - polled->asked_at > SUSPECT_AFTER;
    return (polled->lost || connect_timed_out) &&
           peers_state(query->joins->runtime->peers, polled->node) == PEER_UNREACHABLE &&
           !peers_is_restarting(query->joins->runtime->peers, polled->node);
}

static void ask_polled_node(const struct survivor_query *query, struct polled_node *polled,
                            bool wants_successor)
{
    Pb__SurvivorQuery question = query->question;

    question.wants_successor = wants_successor;
    if (clock_now() - query->began < query->joins->runtime->node_table->config->peer_timeout) {
        question.uid = (uint32_t)query->join_table->name.uid;
        question.name = query->join_table->name.text;
    }
    const enum peer_state state = peers_state(query->joins->runtime->peers, polled->node);
    polled->was_unreachable = state == PEER_UNREACHABLE;
    if (state != PEER_CONNECTED)
        peers_redial(query->joins->runtime->peers, polled->node);
    polled->asked_at = clock_now();
    peers_send(query->joins->runtime->peers, polled->node,
               NOTICE(SURVIVOR_QUERY, .survivor_query = &question));
}

static void ask(struct survivor_query *query)
{
    for (struct polled_node *polled = query->nodes; polled < query->nodes + query->count; polled++)
        if (!polled->asked_at && !is_excluded(query, polled))
            ask_polled_node(query, polled, false);
    query->next_poll = clock_now() + POLL_INTERVAL;
    query->fetching = false;
}

/* Updates each node's count of admitted ranks. Returns true if any of them has timed out. */
static bool count_admitted(struct survivor_query *query)
{
    bool expired = false;

    for (uint32_t i = 0; i < query->count; i++)
        query->nodes[i].admitted = 0;
    for (const struct entry *entry = query->join_table->entries; entry; entry = entry->hh.next) {
        struct polled_node *polled = polled_node_of(query, entry->node);
        if (polled)
            polled->admitted = (uint32_t)entry->admitted;
        for (size_t i = 0; i < entry->admitted; i++)
            expired |= entry->offer->joining_ranks[i]->expired;
    }
    return expired;
}

/* After a timeout, waits only for ranks that have already called shrink, whose offers are on their way. */
static bool is_complete(struct survivor_query *query)
{
    const bool expired = count_admitted(query);
    bool answered = true, admitted = query->join_table->admitted > 0;

    for (const struct polled_node *polled = query->nodes; polled < query->nodes + query->count; polled++) {
        if (is_excluded(query, polled))
            continue;
        answered &= polled->answered;
        admitted &= polled->admitted >= (expired ? polled->asking : polled->present);
    }
    query->recounting &= admitted;
    return answered && admitted;
}

/* Some nodes may have chosen another coordinator, which may have formed the group since they answered. So
 * all nodes are asked once more at the end. */
static void on_due(UNUSED int fd, UNUSED short what, void *context)
{
    struct survivor_query *query = context;
    const bool complete = is_complete(query);
    if (complete && query->recounting)
        return query->done(query->joins, query->join_table);

    for (uint32_t i = 0; complete && i < query->count; i++)
        query->nodes[i].answered = false;
    query->recounting |= complete;
    if (complete || clock_now() >= query->next_poll)
        ask(query);
    timer_set(query->timer, POLL_INTERVAL);
}

void survivor_query_review(struct survivor_query *query)
{
    timer_set(query->timer, 0);
}

void survivor_query_take(struct survivor_query *query, uint32_t node, const Pb__SurvivorCount *count)
{
    struct polled_node *polled = polled_node_of(query, node);
    if (!polled)
        return;

    *polled =
        (struct polled_node){node, .answered = !count->succeeded, .present = count->present, count->asking};
    if (count->succeeded && !query->fetching)
        ask_polled_node(query, polled, true);
    query->fetching |= count->succeeded;
    survivor_query_review(query);
}

void survivor_query_lose_node(struct survivor_query *query, uint32_t node, int64_t until)
{
    struct polled_node *polled = polled_node_of(query, node);
    if (polled && polled->asked_at <= until)
        *polled = (struct polled_node){node, .cut = true, .lost = until != NEVER || polled->cut};
    survivor_query_review(query);
}

void survivor_query_find_node(struct survivor_query *query, uint32_t node)
{
    struct polled_node *polled = polled_node_of(query, node);
    if (polled)
        *polled = (struct polled_node){.node = node};
    survivor_query_review(query);
}

void survivor_query_notify_absent(const struct survivor_query *query, const Pb__Notice *notice)
{
    for (uint32_t i = 0; i < query->count; i++)
        if (query->nodes[i].answered && query->nodes[i].present && !query->nodes[i].admitted)
            peers_send(query->joins->runtime->peers, query->nodes[i].node, notice);
}

void survivor_query_free(struct survivor_query *query)
{
    if (!query)
        return;
    for (uint32_t i = 0; i < query->count; i++)
        peers_unwatch(query->joins->runtime->peers, query->nodes[i].node);
    event_destroy(query->timer);
    free(query);
}

struct survivor_query *survivor_query_new(struct joins *joins, struct join_table *table,
                                          const Pb__Offer *offer, survivor_query_done *done)
{
    struct survivor_query *query = malloc(sizeof(*query) + offer->n_old_nodes * sizeof(*query->nodes));
    if (!query)
        return NULL;
    *query = (struct survivor_query){joins, table, done, PB__SURVIVOR_QUERY__INIT, .began = clock_now()};
    query->timer = evtimer_new(joins->runtime->base, on_due, query);
    if (!query->timer) {
        survivor_query_free(query);
        return NULL;
    }

    query->question.generation = offer->shrinks;
    query->question.ancestor = offer->ancestor;
    for (size_t i = 0; i < offer->n_old_nodes; i++) {
        const uint32_t node = node_table_find(joins->runtime->node_table, offer->old_nodes[i]);
        if (node != NODE_UNKNOWN) {
            query->nodes[query->count++] = (struct polled_node){.node = node};
            peers_watch(joins->runtime->peers, node);
        }
    }
    qsort(query->nodes, query->count, sizeof(*query->nodes), compare_polled_nodes);
    return query;
}
