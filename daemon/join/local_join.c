/* This node's ranks that wait for their group to form. */
#include "daemon/join/local_join.h"

#include <stdarg.h>
#include <utlist.h>

#include "daemon/group/format.h"
#include "daemon/join/channel_join.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

static void local_join_schedule_offer(struct local_join *join);
static void local_join_move_coordinator(struct local_join *join, uint32_t coordinator);
static bool local_join_send_offer(struct local_join *join);
static void joining_rank_refuse(struct joining_rank *rank, Pb__Status status, const char *why);

static void local_join_free(struct local_join *join)
{
    join->runtime->engine_pool.loads[join->worker]--;
    charge_release(&join->charge);
    if (join->hh.tbl)
        HASH_DEL(join->joins->local_joins, join);
    event_destroy(join->timer);
    message_free(join->coordinator_rank);
    free(join);
}

static void log_if_stalled(struct local_join *join)
{
    const struct node_table *table = join->runtime->node_table;
    const int64_t waited = clock_now() - join->opened;
    if (join->stall_logged || !table->config->stall_report || waited < table->config->stall_report)
        return;

    char rank[RANK_TEXT_BYTES];
    rank_describe(join->ranks->message.rank, join->ranks->message.pid, table->self.name, rank);
    log_group(LOG_WARNING, join->name.text, (uint32_t)join->name.uid,
              "group \"%s\" of user %u: %s has been stuck in the %s for %d s; \"collctl why\" says for whom",
              join->name.text, (uint32_t)join->name.uid, rank, join->name.shrinks ? "shrink" : "join",
              (int)(waited / SECOND));
    join->stall_logged = true;
}

static void on_offer_due(UNUSED int fd, UNUSED short what, void *context)
{
    struct local_join *join = context;
    if (join->ranks) {
        log_if_stalled(join);
        channel_join_invite(join);
        local_join_send_offer(join);
    } else {
        local_join_move_coordinator(join, NODE_UNKNOWN);
        local_join_free(join);
    }
}

struct local_join *local_join_find(const struct joins *joins, const struct group_name *name)
{
    struct local_join *join;
    HASH_FIND(hh, joins->local_joins, name, sizeof(*name), join);
    return join;
}

/* Finds or creates a local join. An empty one is freed when its next offer is due. Returns NULL if out of
 * memory. */
static struct local_join *local_join_get(struct joins *joins, const struct group_name *name)
{
    struct local_join *join = local_join_find(joins, name);
    if (join || !(join = malloc(sizeof(*join))))
        return join;

    *join = (struct local_join){
        .name = *name,
        .joins = joins,
        .runtime = joins->runtime,
        .worker = engine_pool_least_loaded(&joins->runtime->engine_pool),
        .coordinator = NODE_UNKNOWN,
        .timer = evtimer_new(joins->runtime->base, on_offer_due, join),
        .opened = clock_now(),
    };
    crypto_generichash(join->scoring_key, sizeof(join->scoring_key), (const uint8_t *)name, sizeof(*name),
                       NULL, 0);
    joins->runtime->engine_pool.loads[join->worker]++;
    HASH_ADD(hh, joins->local_joins, name, sizeof(*name), join);
    if (join->timer && join->hh.tbl && timer_set(join->timer, 0) == 0)
        return join;
    local_join_free(join);
    return NULL;
}

/* Returns false if out of memory. */
static bool local_join_add(struct local_join *join, struct joining_rank *rank)
{
    HASH_ADD(hh, join->by_ticket, message.ticket, sizeof(rank->message.ticket), rank);
    if (!rank->hh.tbl)
        return false;
    DL_APPEND(join->ranks, rank);
    join->rank_count++;
    local_join_schedule_offer(join);
    return true;
}

static void local_join_remove(struct local_join *join, struct joining_rank *rank)
{
    HASH_DEL(join->by_ticket, rank);
    DL_DELETE(join->ranks, rank);
    if (--join->rank_count == 0)
        charge_release(&join->charge);
    local_join_schedule_offer(join);
}

void local_join_refuse_all(struct local_join *join, Pb__Status status, const char *why)
{
    struct joining_rank *rank, *next;
    DL_FOREACH_SAFE(join->ranks, rank, next)
        joining_rank_refuse(rank, status, why);
}

void local_join_take_refusal(struct joins *joins, const Pb__Refusal *refusal)
{
    const struct group_name name = group_name_of(refusal->uid, refusal->name, refusal->shrinks);
    for (size_t i = 0; i < refusal->n_tickets; i++) {
        struct joining_rank *rank = joining_rank_find(joins, &name, refusal->tickets[i]);
        if (rank)
            joining_rank_refuse(rank, refusal->status, refusal->error);
    }
}

void local_join_take_own_rank(struct joins *joins, uint32_t node, Pb__Notice **notice)
{
    const Pb__Offer *own_rank = (*notice)->own_rank;
    const struct group_name name = group_name_of(own_rank->uid, own_rank->name, 0);
    struct local_join *join = local_join_find(joins, &name);
    if (!join || join->coordinator != node)
        return;
    message_free(join->coordinator_rank);
    join->coordinator_rank = own_rank->group_node && own_rank->n_joining_ranks ? TAKE(*notice) : NULL;
}

void local_joins_lose_parent(const struct joins *joins, const struct group *parent)
{
    for (const struct local_join *join = joins->local_joins; join; join = join->hh.next) {
        struct joining_rank *rank, *next;
        DL_FOREACH_SAFE(join->ranks, rank, next)
            if (rank->parent == parent->generation && !join->name.shrinks)
                joining_rank_refuse(rank, parent->failure.status, parent->cause);
    }
}

void local_joins_lose_node(struct joins *joins, uint32_t node, const char *why)
{
    for (struct local_join *join = joins->local_joins; join; join = join->hh.next) {
        if (join->coordinator != node)
            continue;
        if (join->coordinator_rank) {
            char cause[CAUSE_BYTES];
            describe_lost_joining_ranks(joins->runtime->node_table, join->coordinator_rank->own_rank, 1, why,
                                        cause);
            message_free(TAKE(join->coordinator_rank));
            local_join_refuse_all(join, PB__STATUS__RANK_LOST, cause);
        }
        local_join_schedule_offer(join);
    }
}

void local_joins_reconsider(struct joins *joins)
{
    for (struct local_join *join = joins->local_joins; join; join = join->hh.next)
        local_join_schedule_offer(join);
}

void local_joins_free(struct joins *joins)
{
    struct local_join *join, *next;
    HASH_ITER(hh, joins->local_joins, join, next) {
        while (join->ranks)
            joining_rank_free(join->ranks);
        local_join_free(join);
    }
}

#define OFFER_INTERVAL SECOND

/* Schedules an offer, so that several changes go in one message. An offer takes time in proportion to its
 * ranks and to the candidates for coordinator, so the gap between offers grows with both. Otherwise n
 * joins would cost O(n^2). */
static void local_join_schedule_offer(struct local_join *join)
{
    const int64_t gap = (10 * join->rank_count + node_table_count(join->runtime->node_table)) * MICROSECOND;
    const int64_t left = join->offered + gap - clock_now();
    timer_set(join->timer, left < MILLISECOND ? 0 : left);
}

static uint64_t score(const struct local_join *join, const char *node)
{
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)node, strlen(node), join->scoring_key);
    return hash;
}

/* The group that is being shrunk, or NULL. */
static const Pb__Formation *parent_of(const struct local_join *join)
{
    const struct group *parent =
        join->name.shrinks ? group_by_generation(join->joins->groups, join->name.shrinks) : NULL;
    return parent ? parent->formation : NULL;
}

/* Returns a candidate for coordinator, or NODE_UNKNOWN past the last. In a shrink, only the failed group's
 * nodes are candidates. */
static uint32_t candidate(const struct node_table *node_table, const Pb__Formation *parent, uint32_t index)
{
    if (parent)
        return index < parent->n_group_nodes ? node_table_find(node_table, parent->group_nodes[index]->node)
                                             : NODE_UNKNOWN;
    return index < node_table_count(node_table) ? index : NODE_UNKNOWN;
}

/* A silent node is skipped, unless it is the coordinator and has ranks in the join. The join needs that
 * node anyway, so it is kept until it is lost. */
static bool is_skipped(const struct local_join *join, uint32_t node)
{
    return peers_is_silent(join->runtime->peers, node) &&
           !(node == join->coordinator && join->coordinator_rank);
}

static uint32_t choose_coordinator(const struct local_join *join, bool probe)
{
    const struct node_table *table = join->runtime->node_table;
    const Pb__Formation *parent = parent_of(join);
    struct peers *peers = join->runtime->peers;
    uint32_t coordinator = table->self.node, node;

    /* If all ranks are on this node, it coordinates. The group then forms even if every other node is
     * down. */
    if (join->rank_count >= join->ranks->message.size)
        return coordinator;

    if (join->first_node != NODE_UNKNOWN)
        return join->first_node;

    uint64_t best = score(join, table->self.name);
    for (uint32_t i = 0; (node = candidate(table, parent, i)) != NODE_UNKNOWN; i++) {
        const uint64_t own = score(join, node_table_name(table, node));
        if (own > best && (parent || node_table_lists(table, node)) && !is_skipped(join, node)) {
            best = own;
            coordinator = node;
        }
    }
    for (uint32_t i = 0; probe && (node = candidate(table, parent, i)) != NODE_UNKNOWN; i++)
        if (is_skipped(join, node) && node_table_lists(table, node) &&
            score(join, node_table_name(table, node)) > best)
            peers_probe(peers, node);
    return coordinator;
}

/* With no joining ranks, this withdraws the last offer. */
static bool send_offer(const struct local_join *join, const struct joining_rank *ranks, bool with_old_nodes)
{
    const struct joins *joins = join->joins;
    const Pb__Formation *parent = ranks ? parent_of(join) : NULL;
    CLEANUP(free)
    Pb__JoiningRank **messages = ranks ? calloc(join->rank_count, sizeof(*messages)) : NULL;
    const size_t old_nodes_size = parent && with_old_nodes ? parent->n_group_nodes : 0;
    CLEANUP(free) char **old_nodes = old_nodes_size ? calloc(old_nodes_size, sizeof(*old_nodes)) : NULL;
    if ((ranks && !messages) || (old_nodes_size && !old_nodes))
        return false;

    Pb__GroupNode group_node = PB__GROUP_NODE__INIT;
    group_node.node = (char *)joins->runtime->node_table->self.name;
    group_node.incarnation = joins->runtime->node_table->incarnation;
    group_node.worker =
        (Pb__Worker *)engine_worker_message(joins->runtime->engine_pool.engines[join->worker]);
    group_node.control_channels = (Pb__ControlChannels *)peers_own_channels(joins->runtime->peers);

    Pb__Offer offer = group_name_offer(&join->name, &group_node);
    for (offer.joining_ranks = messages; ranks; ranks = ranks->next)
        messages[offer.n_joining_ranks++] = (Pb__JoiningRank *)&ranks->message;
    offer.ancestor = parent ? parent->shrinks : 0;
    for (offer.old_nodes = old_nodes; offer.n_old_nodes < old_nodes_size; offer.n_old_nodes++)
        old_nodes[offer.n_old_nodes] = parent->group_nodes[offer.n_old_nodes]->node;

    peers_send(joins->runtime->peers, join->coordinator, NOTICE(OFFER, .offer = &offer));
    return true;
}

/* Changes the coordinator, and withdraws the offer from the previous one. Accepts NODE_UNKNOWN. */
static void local_join_move_coordinator(struct local_join *join, uint32_t coordinator)
{
    struct peers *peers = join->runtime->peers;
    if (coordinator == join->coordinator)
        return;

    if (join->coordinator != NODE_UNKNOWN) {
        if (peers_state(peers, join->coordinator) == PEER_CONNECTED)
            send_offer(join, NULL, false);
        peers_unwatch(peers, join->coordinator);
    }
    message_free(TAKE(join->coordinator_rank));
    join->coordinator = coordinator;
    if (coordinator != NODE_UNKNOWN)
        peers_watch(peers, coordinator);
}

/* Sends the waiting ranks to the coordinator. At least one must be waiting. Returns false if it cannot be
 * sent now. */
static bool local_join_send_offer(struct local_join *join)
{
    /* An offer follows every join, so probes have a separate rate limit. */
    join->offered = clock_now();
    const bool probe = join->offered >= join->next_probe;
    if (probe)
        join->next_probe = join->offered + OFFER_INTERVAL / 2;
    local_join_move_coordinator(join, choose_coordinator(join, probe));
    timer_set(join->timer, OFFER_INTERVAL);

    /* An offer queued behind a connection attempt would be stale on arrival. A new one is scheduled when
     * the node connects. */
    if (peers_state(join->runtime->peers, join->coordinator) == PEER_CONNECTED)
        return send_offer(join, join->ranks, false);
    peers_probe(join->runtime->peers, join->coordinator);
    return false;
}

void local_join_send_old_nodes(struct joins *joins, uint32_t node, const Pb__Offer *wanted)
{
    const struct group_name name = group_name_of(wanted->uid, wanted->name, wanted->shrinks);
    const struct local_join *join = local_join_find(joins, &name);
    if (join && join->coordinator == node && join->ranks)
        send_offer(join, join->ranks, true);
}

/* How long a joining rank whose time is up waits to hear from the coordinator who is missing. */
#define COORDINATOR_REPLY_TIMEOUT (2 * SECOND)

void joining_rank_free(struct joining_rank *rank)
{
    DL_DELETE2(rank->client->joining_ranks, rank, client_prev, client_next);
    local_join_remove(rank->local_join, rank);
    charge_release(&rank->charge);
    event_free(rank->timer);
    free(rank);
}

/* Writes a hint for a timeout. Ranks reported as missing may be waiting on an unreachable node, or at
 * another coordinator. */
static void explain_timeout(const struct runtime *runtime, char *text, size_t size)
{
    const struct node_table *table = runtime->node_table;
    uint32_t node = 0;
    while (node < node_table_count(table) &&
           (!node_table_lists(table, node) ||
            (!peers_is_silent(runtime->peers, node) && !peers_has_other_node_table(runtime->peers, node))))
        node++;

    if (node < node_table_count(table) && peers_has_other_node_table(runtime->peers, node))
        snprintf(text, size, "; node %s has another list of nodes in its colld.conf",
                 node_table_name(table, node));
    else if (node < node_table_count(table))
        snprintf(text, size, "; node %s is unreachable: %s", node_table_name(table, node),
                 *peers_error(runtime->peers, node) ? peers_error(runtime->peers, node)
                                                    : "it does not answer");
    else if (node_table_is_cluster(table))
        snprintf(text, size, "; if they did start, try \"collctl peers\" on their nodes");
}

static void refuse(struct client *client, uint32_t request_id, const struct group_name *name, uint32_t rank,
                   Pb__Status status, const char *why)
{
    char hint[CAUSE_BYTES] = "";
    if (status == PB__STATUS__TIMEOUT && !name->shrinks)
        explain_timeout(client->runtime, hint, sizeof(hint));
    client_refuse(client, request_id, status, "rank %u cannot %s group \"%s\": %s%s", rank,
                  name->shrinks ? "shrink" : "join", name->text, why, hint);
}

/* Fails the join, and frees it. */
static void joining_rank_refuse(struct joining_rank *rank, Pb__Status status, const char *why)
{
    const struct local_join *join = rank->local_join;
    struct account *account = rank->client->account;

    if (clock_now() >= account->quiet_until && !rank->message.channel) {
        log_group(LOG_INFO, join->name.text, account->uid, "group \"%s\" of user %u cannot form: %s",
                  join->name.text, account->uid, why);
        account->quiet_until = clock_now() + SECOND;
    }
    if (rank->message.channel) {
        client_refuse(rank->client, rank->request_id, status, "%s", why);
    } else {
        account_count_join_failure(account, status);
        refuse(rank->client, rank->request_id, &join->name, rank->message.rank, status, why);
    }
    joining_rank_free(rank);
}

/* A shrink continues without a dead rank, but a join cannot. */
void joining_rank_lose(struct joining_rank *rank)
{
    struct local_join *join = rank->local_join;
    if (join->name.shrinks)
        return joining_rank_free(rank);

    char cause[CAUSE_BYTES];
    describe_death_in_join(&rank->message, join->runtime->node_table->self.name, cause);
    rank->message.dead = true;
    const struct client *client = rank->client;
    const bool coordinator_knows = local_join_send_offer(join);

    /* One death fails the whole join, so the process's other ranks need no offers of their own. */
    struct joining_rank *next;
    DL_FOREACH_SAFE(join->ranks, rank, next)
        if (rank->client == client)
            joining_rank_free(rank);
    if (!coordinator_knows)
        local_join_refuse_all(join, PB__STATUS__RANK_LOST, cause);
}

/* A node with a different node list may choose itself as coordinator and never connect to anyone.
 * Connecting to one peer reveals the mismatch. */
static void probe_next_node(const struct joins *joins)
{
    if (node_table_count(joins->runtime->node_table) > 1)
        peers_probe(joins->runtime->peers, (joins->runtime->node_table->self.node + 1) %
                                               node_table_count(joins->runtime->node_table));
}

static void on_time_up(UNUSED int fd, UNUSED short what, void *context)
{
    struct joining_rank *rank = context;
    struct local_join *join = rank->local_join;
    const struct node_table *table = join->runtime->node_table;

    if (!rank->past_half_time) {
        const int64_t left = rank->deadline - clock_now();
        rank->past_half_time = true;
        probe_next_node(join->joins);
        timer_set(rank->timer, MAX(left, 0));
        return;
    }
    if (rank->message.expired) {
        char why[CAUSE_BYTES];
        snprintf(
            why, sizeof(why),
            "timed out, and the join's coordinator, node %s, did not report which ranks are missing",
            node_table_name(table, join->coordinator == NODE_UNKNOWN ? table->self.node : join->coordinator));
        return joining_rank_refuse(rank, PB__STATUS__TIMEOUT, why);
    }
    rank->message.expired = true;
    timer_set(rank->timer, COORDINATOR_REPLY_TIMEOUT +
                               (join->name.shrinks ? SHRINK_PEER_TIMEOUTS * table->config->peer_timeout : 0));
    local_join_schedule_offer(join);
}

PRINTF(3)
static bool reject(const struct join_request *request, Pb__Status status, const char *format, ...)
{
    char why[CAUSE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof(why), format, arguments);
    va_end(arguments);
    if (!request->channel)
        account_count_join_failure(request->client->account, status);
    refuse(request->client, request->request_id, &request->name, request->rank, status, why);
    return false;
}

static bool already_waits(const struct member *parent)
{
    for (const struct joining_rank *rank = parent->client->joining_ranks; rank; rank = rank->client_next)
        if (rank->parent == parent->group->generation && rank->parent_rank == parent->rank)
            return true;
    return false;
}

static bool check(const struct join_request *request, const struct local_join *join)
{
    const struct joins *joins = join->joins;
    const struct member *parent = request->parent;
    const struct member *holder = group_find_holder(joins->groups, &request->name, request->rank);

    if (holder && holder->client != request->client)
        return reject(request, PB__STATUS__ARGUMENT,
                      "that rank is taken, by pid %u on %s, and the group is running", holder->pid,
                      joins->runtime->node_table->self.name);
    if (join->rank_count == MEMBERS_MAX)
        return reject(request, PB__STATUS__LIMIT, "a group may have at most %d ranks on one node",
                      MEMBERS_MAX);
    if (parent && already_waits(parent))
        return reject(request, PB__STATUS__ARGUMENT, "it is splitting or shrinking that group already");
    if (parent && !request->name.shrinks && !group_is_healthy(parent->group))
        return reject(request, parent->group->failure.status, "%s", parent->group->cause);
    return true;
}

/* In a split, a shrink or a channel, the rank is charged only when the group forms, so that all other ranks
 * learn of a refusal too. */
static bool charge_join(const struct join_request *request, struct local_join *join, struct charge *charge)
{
    struct account *account = request->client->account;
    enum resource lacking = RESOURCE_COUNT;
    char text[LIMIT_TEXT_BYTES];

    if (request->parent || request->channel)
        return true;
    if (account_charge(account, RESOURCE_MEMORY, sizeof(struct member_area), charge) < 0)
        lacking = RESOURCE_MEMORY;
    else if (!join->charge.used && account_charge(account, RESOURCE_GROUPS, 1, &join->charge) < 0)
        lacking = RESOURCE_GROUPS;
    return lacking == RESOURCE_COUNT ||
           reject(request, PB__STATUS__LIMIT, "%s",
                  account_explain(account, lacking, join->runtime->node_table->self.name, text));
}

#define NO_MEMORY "the daemon is out of memory"

static bool add_or_reject(const struct join_request *request, struct local_join *join,
                          struct joining_rank *rank)
{
    return local_join_add(join, rank) || reject(request, PB__STATUS__SYSTEM, NO_MEMORY);
}

void joining_rank_enter(struct joins *joins, const struct join_request *request)
{
    struct client *client = request->client;
    struct local_join *join = local_join_get(joins, &request->name);
    CLEANUP(free) struct joining_rank *rank = calloc(1, sizeof(*rank));
    struct event *timer = join && rank ? evtimer_new(joins->runtime->base, on_time_up, rank) : NULL;
    if (!timer) {
        reject(request, PB__STATUS__SYSTEM, NO_MEMORY);
        return;
    }

    *rank = (struct joining_rank){
        .local_join = join,
        .client = client,
        .request_id = request->request_id,
        .parent = request->parent ? request->parent->group->generation : 0,
        .parent_rank = request->parent ? request->parent->rank : 0,
        .deadline = clock_now() + request->timeout_ms * MILLISECOND,
        .timer = timer,
        .message = PB__JOINING_RANK__INIT,
    };
    rank->message.ticket = ++joins->last_ticket;
    rank->message.rank = request->rank;
    rank->message.size = request->size;
    rank->message.pid = (uint32_t)client->credentials.pid;
    rank->message.completed = request->completed;
    if (request->channel) {
        rank->channel = (Pb__Channel){PB_BASE(channel), request->channel->parent, request->channel->sender,
                                      request->channel->receiver, request->channel->tag};
        rank->message.channel = &rank->channel;
    }
    if (!check(request, join) || !charge_join(request, join, &rank->charge) ||
        !add_or_reject(request, join, rank)) {
        charge_release(&rank->charge);
        return event_free(timer);
    }

    join->first_node = request->first_node;
    timer_set(timer, request->timeout_ms * MILLISECOND / 2);
    DL_APPEND2(client->joining_ranks, rank, client_prev, client_next);
    rank = NULL;
}

struct joining_rank *joining_rank_find(const struct joins *joins, const struct group_name *name,
                                       uint64_t ticket)
{
    const struct local_join *join = local_join_find(joins, name);
    struct joining_rank *rank = NULL;
    if (join)
        HASH_FIND(hh, join->by_ticket, &ticket, sizeof(ticket), rank);
    return rank;
}
