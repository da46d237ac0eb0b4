/* This node's ranks that wait for their group to form. */
#include "daemon/join/local_join.h"

#include <stdarg.h>
#include <utlist.h>

#include "daemon/group/format.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

static void local_join_schedule_offer(struct local_join *local_join);
static void local_join_move_coordinator(struct local_join *local_join, uint32_t coordinator);
static bool local_join_send_offer(struct local_join *local_join);
static void joining_rank_refuse(struct joining_rank *joining_rank, Pb__Status status, const char *why);

static void local_join_free(struct local_join *local_join)
{
    local_join->runtime->engine_pool.loads[local_join->worker]--;
    charge_release(&local_join->charge);
    if (local_join->hh.tbl)
        HASH_DEL(local_join->joins->local_joins, local_join);
    if (local_join->timer)
        event_free(local_join->timer);
    message_free(local_join->hosted);
    free(local_join);
}

static void log_if_stalled(struct local_join *local_join)
{
    const struct node_table *node_table = local_join->runtime->node_table;
    const int64_t waited = clock_now() - local_join->opened;
    if (local_join->stall_logged || !node_table->config->stall_report ||
        waited < node_table->config->stall_report)
        return;

    char rank[RANK_TEXT_BYTES];
    rank_describe(local_join->joining_ranks->message.rank, local_join->joining_ranks->message.pid,
                  node_table->self.name, rank);
    log_group(LOG_WARNING, local_join->name.text, (uint32_t)local_join->name.uid,
              "group \"%s\" of user %u: %s has been stuck in the %s for %d s; \"collctl why\" says for whom",
              local_join->name.text, (uint32_t)local_join->name.uid, rank,
              local_join->name.shrinks ? "shrink" : "join", (int)(waited / SECOND));
    local_join->stall_logged = true;
}

static void on_offer_due(UNUSED int fd, UNUSED short what, void *context)
{
    struct local_join *local_join = context;
    if (local_join->joining_ranks) {
        log_if_stalled(local_join);
        local_join_send_offer(local_join);
    } else {
        local_join_move_coordinator(local_join, NODE_UNKNOWN);
        local_join_free(local_join);
    }
}

struct local_join *local_join_find(const struct joins *joins, const struct group_name *name)
{
    struct local_join *local_join;
    HASH_FIND(hh, joins->local_joins, name, sizeof(*name), local_join);
    return local_join;
}

/* Finds or creates a local join. An empty one is freed when its next offer is due. Returns NULL if out of
 * memory. */
static struct local_join *local_join_get(struct joins *joins, const struct group_name *name)
{
    struct local_join *local_join = local_join_find(joins, name);
    if (local_join || !(local_join = malloc(sizeof(*local_join))))
        return local_join;

    *local_join = (struct local_join){
        .name = *name,
        .joins = joins,
        .runtime = joins->runtime,
        .worker = engine_pool_least_loaded(&joins->runtime->engine_pool),
        .coordinator = NODE_UNKNOWN,
        .timer = evtimer_new(joins->runtime->base, on_offer_due, local_join),
        .opened = clock_now(),
    };
    crypto_generichash(local_join->scoring_key, sizeof(local_join->scoring_key), (const uint8_t *)name,
                       sizeof(*name), NULL, 0);
    joins->runtime->engine_pool.loads[local_join->worker]++;
    HASH_ADD(hh, joins->local_joins, name, sizeof(*name), local_join);
    if (local_join->timer && local_join->hh.tbl && timer_set(local_join->timer, 0) == 0)
        return local_join;
    local_join_free(local_join);
    return NULL;
}

/* Returns false if out of memory. */
static bool local_join_add(struct local_join *local_join, struct joining_rank *joining_rank)
{
    HASH_ADD(hh, local_join->by_ticket, message.ticket, sizeof(joining_rank->message.ticket), joining_rank);
    if (!joining_rank->hh.tbl)
        return false;
    DL_APPEND(local_join->joining_ranks, joining_rank);
    local_join->joining_rank_count++;
    local_join_schedule_offer(local_join);
    return true;
}

static void local_join_remove(struct local_join *local_join, struct joining_rank *joining_rank)
{
    HASH_DEL(local_join->by_ticket, joining_rank);
    DL_DELETE(local_join->joining_ranks, joining_rank);
    if (--local_join->joining_rank_count == 0)
        charge_release(&local_join->charge);
    local_join_schedule_offer(local_join);
}

void local_join_refuse_all(struct local_join *local_join, Pb__Status status, const char *why)
{
    struct joining_rank *joining_rank, *next;
    DL_FOREACH_SAFE(local_join->joining_ranks, joining_rank, next)
        joining_rank_refuse(joining_rank, status, why);
}

void local_join_take_refusal(struct joins *joins, const Pb__Refusal *refusal)
{
    const struct group_name name = group_name_of(refusal->uid, refusal->name, refusal->shrinks);
    struct joining_rank *joining_rank = joining_rank_find(joins, &name, refusal->ticket);
    /* PENDING is the answer to ask_to_leave. The client gets no reply. */
    if (joining_rank && refusal->status == PB__STATUS__PENDING)
        joining_rank_free(joining_rank);
    else if (joining_rank)
        joining_rank_refuse(joining_rank, refusal->status, refusal->error);
}

void local_join_take_hosts(struct joins *joins, uint32_t node, Pb__Notice **notice)
{
    const Pb__Offer *hosts = (*notice)->hosts;
    const struct group_name name = group_name_of(hosts->uid, hosts->name, 0);
    struct local_join *local_join = local_join_find(joins, &name);
    if (!local_join || local_join->coordinator != node)
        return;
    message_free(local_join->hosted);
    local_join->hosted = hosts->group_node && hosts->n_joining_ranks ? TAKE(*notice) : NULL;
}

void local_joins_lose_parent(const struct joins *joins, const struct group *parent)
{
    for (const struct local_join *local_join = joins->local_joins; local_join;
         local_join = local_join->hh.next) {
        struct joining_rank *joining_rank, *next;
        DL_FOREACH_SAFE(local_join->joining_ranks, joining_rank, next)
            if (joining_rank->parent == parent->generation && !local_join->name.shrinks)
                joining_rank_refuse(joining_rank, parent->failure.status, parent->cause);
    }
}

void local_joins_lose_node(struct joins *joins, uint32_t node, const char *why)
{
    for (struct local_join *local_join = joins->local_joins; local_join; local_join = local_join->hh.next) {
        if (local_join->coordinator != node)
            continue;
        if (local_join->hosted) {
            char cause[CAUSE_BYTES];
            describe_lost_joining_ranks(joins->runtime->node_table, local_join->hosted->hosts, 1, why, cause);
            message_free(TAKE(local_join->hosted));
            local_join_refuse_all(local_join, PB__STATUS__RANK_LOST, cause);
        }
        local_join_schedule_offer(local_join);
    }
}

void local_joins_reconsider(struct joins *joins)
{
    for (struct local_join *local_join = joins->local_joins; local_join; local_join = local_join->hh.next)
        local_join_schedule_offer(local_join);
}

void local_joins_free(struct joins *joins)
{
    struct local_join *local_join, *next;
    HASH_ITER(hh, joins->local_joins, local_join, next) {
        while (local_join->joining_ranks)
            joining_rank_free(local_join->joining_ranks);
        local_join_free(local_join);
    }
}

#define OFFER_INTERVAL SECOND

/* Schedules an offer, so that several changes go in one message. An offer takes time in proportion to its
 * ranks and to the candidates for coordinator, so the gap between offers grows with both. Otherwise n
 * joins would cost O(n^2). */
static void local_join_schedule_offer(struct local_join *local_join)
{
    const int64_t gap =
        (10 * local_join->joining_rank_count + node_table_count(local_join->runtime->node_table)) *
        MICROSECOND;
    const int64_t left = local_join->offered + gap - clock_now();
    timer_set(local_join->timer, left < MILLISECOND ? 0 : left);
}

static uint64_t score(const struct local_join *local_join, const char *node)
{
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)node, strlen(node), local_join->scoring_key);
    return hash;
}

/* The group that is being shrunk, or NULL. */
static const Pb__Formation *parent_of(const struct local_join *local_join)
{
    const struct group *parent =
        local_join->name.shrinks ? group_by_generation(local_join->joins->groups, local_join->name.shrinks)
                                 : NULL;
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
static bool is_skipped(const struct local_join *local_join, uint32_t node)
{
    return peers_is_silent(local_join->runtime->peers, node) &&
           !(node == local_join->coordinator && local_join->hosted);
}

static uint32_t choose_coordinator(const struct local_join *local_join, bool probe)
{
    const struct node_table *node_table = local_join->runtime->node_table;
    const Pb__Formation *parent = parent_of(local_join);
    struct peers *peers = local_join->runtime->peers;
    uint32_t coordinator = node_table->self.node, node;

    /* If all ranks are on this node, it coordinates. The group then forms even if every other node is
     * down. */
    if (local_join->joining_rank_count >= local_join->joining_ranks->message.size)
        return coordinator;

    uint64_t best = score(local_join, node_table->self.name);
    for (uint32_t i = 0; (node = candidate(node_table, parent, i)) != NODE_UNKNOWN; i++) {
        const uint64_t own = score(local_join, node_table_name(node_table, node));
        if (own > best && (parent || node_table_lists(node_table, node)) && !is_skipped(local_join, node)) {
            best = own;
            coordinator = node;
        }
    }
    for (uint32_t i = 0; probe && (node = candidate(node_table, parent, i)) != NODE_UNKNOWN; i++)
        if (is_skipped(local_join, node) && node_table_lists(node_table, node) &&
            score(local_join, node_table_name(node_table, node)) > best)
            peers_probe(peers, node);
    return coordinator;
}

/* With no joining ranks, this withdraws the last offer. */
static bool send_offer(const struct local_join *local_join, const struct joining_rank *joining_ranks,
                       bool with_old_nodes)
{
    const struct joins *joins = local_join->joins;
    const Pb__Formation *parent = joining_ranks ? parent_of(local_join) : NULL;
    CLEANUP(free)
    Pb__JoiningRank **messages =
        joining_ranks ? calloc(local_join->joining_rank_count, sizeof(*messages)) : NULL;
    const size_t old_nodes_size = parent && with_old_nodes ? parent->n_group_nodes : 0;
    CLEANUP(free) char **old_nodes = old_nodes_size ? calloc(old_nodes_size, sizeof(*old_nodes)) : NULL;
    if ((joining_ranks && !messages) || (old_nodes_size && !old_nodes))
        return false;

    Pb__GroupNode group_node = PB__GROUP_NODE__INIT;
    group_node.node = (char *)joins->runtime->node_table->self.name;
    group_node.incarnation = joins->runtime->node_table->incarnation;
    group_node.worker =
        (Pb__Worker *)engine_worker_message(joins->runtime->engine_pool.engines[local_join->worker]);

    Pb__Offer offer = group_name_offer(&local_join->name, &group_node);
    for (offer.joining_ranks = messages; joining_ranks; joining_ranks = joining_ranks->next)
        messages[offer.n_joining_ranks++] = (Pb__JoiningRank *)&joining_ranks->message;
    offer.leaving = joins->leaving;
    offer.ancestor = parent ? parent->shrinks : 0;
    for (offer.old_nodes = old_nodes; offer.n_old_nodes < old_nodes_size; offer.n_old_nodes++)
        old_nodes[offer.n_old_nodes] = parent->group_nodes[offer.n_old_nodes]->node;

    peers_send(joins->runtime->peers, local_join->coordinator, NOTICE(OFFER, .offer = &offer));
    return true;
}

/* Changes the coordinator, and withdraws the offer from the previous one. Accepts NODE_UNKNOWN. */
static void local_join_move_coordinator(struct local_join *local_join, uint32_t coordinator)
{
    struct peers *peers = local_join->runtime->peers;
    if (coordinator == local_join->coordinator)
        return;

    if (local_join->coordinator != NODE_UNKNOWN) {
        if (peers_state(peers, local_join->coordinator) == PEER_CONNECTED)
            send_offer(local_join, NULL, false);
        peers_unwatch(peers, local_join->coordinator);
    }
    message_free(TAKE(local_join->hosted));
    local_join->coordinator = coordinator;
    if (coordinator != NODE_UNKNOWN)
        peers_watch(peers, coordinator);
}

/* Withdraws the ranks before a restart; the clients will repeat their joins to the next daemon. The
 * coordinator is asked first if it is connected, because only it knows whether a Formation is on its way. */
static bool ask_to_leave(struct local_join *local_join)
{
    timer_set(local_join->timer, OFFER_INTERVAL);
    if (local_join->coordinator != NODE_UNKNOWN &&
        peers_state(local_join->runtime->peers, local_join->coordinator) == PEER_CONNECTED)
        return send_offer(local_join, local_join->joining_ranks, false);
    while (local_join->joining_ranks)
        joining_rank_free(local_join->joining_ranks);
    return false;
}

/* Sends the waiting ranks to the coordinator. At least one must be waiting. Returns false if it cannot be
 * sent now.
 */
static bool local_join_send_offer(struct local_join *local_join)
{
    if (local_join->joins->leaving)
        return ask_to_leave(local_join);

    /* An offer follows every join, so probes have a separate rate limit. */
    local_join->offered = clock_now();
    const bool probe = local_join->offered >= local_join->next_probe;
    if (probe)
        local_join->next_probe = local_join->offered + OFFER_INTERVAL / 2;
    local_join_move_coordinator(local_join, choose_coordinator(local_join, probe));
    timer_set(local_join->timer, OFFER_INTERVAL);

    /* An offer queued behind a connection attempt would be stale on arrival. A new one is scheduled when
     * the node connects. */
    if (peers_state(local_join->runtime->peers, local_join->coordinator) == PEER_CONNECTED)
        return send_offer(local_join, local_join->joining_ranks, false);
    peers_probe(local_join->runtime->peers, local_join->coordinator);
    return false;
}

void local_join_send_old_nodes(struct joins *joins, uint32_t node, const Pb__Offer *wanted)
{
    const struct group_name name = group_name_of(wanted->uid, wanted->name, wanted->shrinks);
    const struct local_join *local_join = local_join_find(joins, &name);
    if (local_join && local_join->coordinator == node && local_join->joining_ranks)
        send_offer(local_join, local_join->joining_ranks, true);
}

/* How long a joining rank whose time is up waits to hear from the coordinator who is missing. */
#define COORDINATOR_REPLY_TIMEOUT (2 * SECOND)

void joining_rank_free(struct joining_rank *joining_rank)
{
    DL_DELETE2(joining_rank->client->joining_ranks, joining_rank, client_prev, client_next);
    local_join_remove(joining_rank->local_join, joining_rank);
    charge_release(&joining_rank->charge);
    event_free(joining_rank->timer);
    free(joining_rank);
}

/* Writes a hint for a timeout. Ranks reported as missing may be waiting on an unreachable node, or at
 * another coordinator. */
static void explain_timeout(const struct runtime *runtime, char *text, size_t size)
{
    const struct node_table *node_table = runtime->node_table;
    uint32_t node = 0;
    while (node < node_table_count(node_table) &&
           (!node_table_lists(node_table, node) ||
            (!peers_is_silent(runtime->peers, node) && !peers_has_other_node_table(runtime->peers, node))))
        node++;

    if (node < node_table_count(node_table) && peers_has_other_node_table(runtime->peers, node))
        snprintf(text, size, "; node %s has another list of nodes in its colld.conf",
                 node_table_name(node_table, node));
    else if (node < node_table_count(node_table))
        snprintf(text, size, "; node %s is unreachable: %s", node_table_name(node_table, node),
                 *peers_error(runtime->peers, node) ? peers_error(runtime->peers, node)
                                                    : "it does not answer");
    else if (node_table_is_cluster(node_table))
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
static void joining_rank_refuse(struct joining_rank *joining_rank, Pb__Status status, const char *why)
{
    const struct local_join *local_join = joining_rank->local_join;
    struct account *account = joining_rank->client->account;

    if (clock_now() >= account->quiet_until) {
        log_group(LOG_INFO, local_join->name.text, account->uid, "group \"%s\" of user %u cannot form: %s",
                  local_join->name.text, account->uid, why);
        account->quiet_until = clock_now() + SECOND;
    }
    refuse(joining_rank->client, joining_rank->request_id, &local_join->name, joining_rank->message.rank,
           status, why);
    joining_rank_free(joining_rank);
}

/* A shrink continues without a dead rank, but a join cannot. */
void joining_rank_lose(struct joining_rank *joining_rank)
{
    struct local_join *local_join = joining_rank->local_join;
    if (local_join->name.shrinks)
        return joining_rank_free(joining_rank);

    char cause[CAUSE_BYTES];
    describe_death_in_join(&joining_rank->message, local_join->runtime->node_table->self.name, cause);
    joining_rank->message.dead = true;
    const struct client *client = joining_rank->client;
    const bool coordinator_knows = local_join_send_offer(local_join);

    /* One death fails the whole join, so the process's other ranks need no offers of their own. */
    struct joining_rank *next;
    DL_FOREACH_SAFE(local_join->joining_ranks, joining_rank, next)
        if (joining_rank->client == client)
            joining_rank_free(joining_rank);
    if (!coordinator_knows)
        local_join_refuse_all(local_join, PB__STATUS__RANK_LOST, cause);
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
    struct joining_rank *joining_rank = context;
    struct local_join *local_join = joining_rank->local_join;
    const struct node_table *node_table = local_join->runtime->node_table;

    if (!joining_rank->past_half_time) {
        const int64_t left = joining_rank->deadline - clock_now();
        joining_rank->past_half_time = true;
        probe_next_node(local_join->joins);
        timer_set(joining_rank->timer, MAX(left, 0));
        return;
    }
    if (joining_rank->message.expired) {
        char why[CAUSE_BYTES];
        snprintf(
            why, sizeof(why), "timed out, and node %s, where the group meets, does not say who is missing",
            node_table_name(node_table, local_join->coordinator == NODE_UNKNOWN ? node_table->self.node
                                                                                : local_join->coordinator));
        return joining_rank_refuse(joining_rank, PB__STATUS__TIMEOUT, why);
    }
    joining_rank->message.expired = true;
    timer_set(joining_rank->timer,
              COORDINATOR_REPLY_TIMEOUT +
                  (local_join->name.shrinks ? SHRINK_PEER_TIMEOUTS * node_table->config->peer_timeout : 0));
    local_join_schedule_offer(local_join);
}

PRINTF(3)
static bool reject(const struct join_request *join_request, Pb__Status status, const char *format, ...)
{
    char why[CAUSE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof(why), format, arguments);
    va_end(arguments);
    refuse(join_request->client, join_request->request_id, &join_request->name, join_request->rank, status,
           why);
    return false;
}

static bool already_waits(const struct member *parent)
{
    for (const struct joining_rank *joining_rank = parent->client->joining_ranks; joining_rank;
         joining_rank = joining_rank->client_next)
        if (joining_rank->parent == parent->group->generation && joining_rank->parent_rank == parent->rank)
            return true;
    return false;
}

static bool check(const struct join_request *join_request, const struct local_join *local_join)
{
    const struct joins *joins = local_join->joins;
    const struct member *parent = join_request->parent;
    const struct member *holder = group_find_holder(joins->groups, &join_request->name, join_request->rank);

    if (holder && holder->client != join_request->client)
        return reject(join_request, PB__STATUS__ARGUMENT,
                      "that rank is taken, by pid %u on %s, and the group is running", holder->pid,
                      joins->runtime->node_table->self.name);
    if (local_join->joining_rank_count == MEMBERS_MAX)
        return reject(join_request, PB__STATUS__LIMIT, "a group may have at most %d ranks on one node",
                      MEMBERS_MAX);
    if (parent && already_waits(parent))
        return reject(join_request, PB__STATUS__ARGUMENT, "it is splitting or shrinking that group already");
    if (parent && !join_request->name.shrinks && !group_is_healthy(parent->group))
        return reject(join_request, parent->group->failure.status, "%s", parent->group->cause);
    return true;
}

/* In a split or shrink, the rank is charged only when the group forms, so that all other ranks learn of a
 * refusal too. */
static bool charge_join(const struct join_request *join_request, struct local_join *local_join,
                        struct charge *charge)
{
    struct account *account = join_request->client->account;
    enum resource lacking = RESOURCE_COUNT;
    char text[LIMIT_TEXT_BYTES];

    if (join_request->parent)
        return true;
    if (account_charge(account, RESOURCE_MEMORY, sizeof(struct member_area), charge) < 0)
        lacking = RESOURCE_MEMORY;
    else if (!local_join->charge.used && account_charge(account, RESOURCE_GROUPS, 1, &local_join->charge) < 0)
        lacking = RESOURCE_GROUPS;
    return lacking == RESOURCE_COUNT ||
           reject(join_request, PB__STATUS__LIMIT, "%s",
                  account_explain(account, lacking, local_join->runtime->node_table->self.name, text));
}

static bool reject_for_memory(const struct join_request *join_request)
{
    return reject(join_request, PB__STATUS__SYSTEM, "the daemon is out of memory");
}

static bool add_or_reject(const struct join_request *join_request, struct local_join *local_join,
                          struct joining_rank *joining_rank)
{
    return local_join_add(local_join, joining_rank) || reject_for_memory(join_request);
}

void joining_rank_enter(struct joins *joins, const struct join_request *join_request)
{
    struct client *client = join_request->client;
    struct local_join *local_join = local_join_get(joins, &join_request->name);
    CLEANUP(free) struct joining_rank *joining_rank = calloc(1, sizeof(*joining_rank));
    struct event *timer =
        local_join && joining_rank ? evtimer_new(joins->runtime->base, on_time_up, joining_rank) : NULL;
    if (!timer) {
        reject_for_memory(join_request);
        return;
    }

    *joining_rank = (struct joining_rank){
        .local_join = local_join,
        .client = client,
        .request_id = join_request->request_id,
        .parent = join_request->parent ? join_request->parent->group->generation : 0,
        .parent_rank = join_request->parent ? join_request->parent->rank : 0,
        .deadline = clock_now() + join_request->timeout_ms * MILLISECOND,
        .timer = timer,
        .message = PB__JOINING_RANK__INIT,
    };
    joining_rank->message.ticket = ++joins->last_ticket;
    joining_rank->message.rank = join_request->rank;
    joining_rank->message.size = join_request->size;
    joining_rank->message.pid = (uint32_t)client->credentials.pid;
    joining_rank->message.completed = join_request->completed;
    if (!check(join_request, local_join) || !charge_join(join_request, local_join, &joining_rank->charge) ||
        !add_or_reject(join_request, local_join, joining_rank)) {
        charge_release(&joining_rank->charge);
        return event_free(timer);
    }

    timer_set(timer, join_request->timeout_ms * MILLISECOND / 2);
    DL_APPEND2(client->joining_ranks, joining_rank, client_prev, client_next);
    joining_rank = NULL;
}

struct joining_rank *joining_rank_find(const struct joins *joins, const struct group_name *name,
                                       uint64_t ticket)
{
    const struct local_join *local_join = local_join_find(joins, name);
    struct joining_rank *joining_rank = NULL;
    if (local_join)
        HASH_FIND(hh, local_join->by_ticket, &ticket, sizeof(ticket), joining_rank);
    return joining_rank;
}
