/* Where this node's ranks wait for their group to form. */
#include "daemon/join/lobby.h"

#include <stdarg.h>
#include <utlist.h>

#include "daemon/group/wording.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

static void lobby_offer_soon(struct lobby *lobby);
static void lobby_move_home(struct lobby *lobby, uint32_t home);
static bool lobby_offer(struct lobby *lobby);
static void joiner_refuse(struct joiner *joiner, Pb__Status status, const char *why);

static void lobby_free(struct lobby *lobby)
{
    lobby->runtime->crew.loads[lobby->worker]--;
    charge_release(&lobby->charge);
    if (lobby->hh.tbl)
        HASH_DEL(lobby->joins->lobbies, lobby);
    if (lobby->timer)
        event_free(lobby->timer);
    message_free(lobby->hosted);
    free(lobby);
}

static void log_if_stalled(struct lobby *lobby)
{
    const struct roll *roll = lobby->runtime->roll;
    const int64_t waited = clock_now() - lobby->opened;
    if (lobby->stall_logged || !roll->config->stall_report || waited < roll->config->stall_report)
        return;

    char rank[RANK_TEXT_BYTES];
    rank_describe(lobby->joiners->message.rank, lobby->joiners->message.pid, roll->self.name, rank);
    log_group(LOG_WARNING, lobby->name.text, (uint32_t)lobby->name.uid,
              "group \"%s\" of user %u: %s has been stuck in the %s for %d s; \"collctl why\" says for whom",
              lobby->name.text, (uint32_t)lobby->name.uid, rank, lobby->name.shrinks ? "shrink" : "join",
              (int)(waited / SECOND));
    lobby->stall_logged = true;
}

static void on_offer_due(UNUSED int fd, UNUSED short what, void *context)
{
    struct lobby *lobby = context;
    if (lobby->joiners) {
        log_if_stalled(lobby);
        lobby_offer(lobby);
    } else {
        lobby_move_home(lobby, ROLL_UNKNOWN);
        lobby_free(lobby);
    }
}

struct lobby *lobby_find(const struct joins *joins, const struct group_name *name)
{
    struct lobby *lobby;
    HASH_FIND(hh, joins->lobbies, name, sizeof(*name), lobby);
    return lobby;
}

/* Finds or makes one. An empty lobby lasts until its next offer is due. NULL if out of memory. */
static struct lobby *lobby_get(struct joins *joins, const struct group_name *name)
{
    struct lobby *lobby = lobby_find(joins, name);
    if (lobby || !(lobby = malloc(sizeof(*lobby))))
        return lobby;

    *lobby = (struct lobby){
        .name = *name,
        .joins = joins,
        .runtime = joins->runtime,
        .worker = crew_least_loaded(&joins->runtime->crew),
        .home = ROLL_UNKNOWN,
        .timer = evtimer_new(joins->runtime->base, on_offer_due, lobby),
        .opened = clock_now(),
    };
    crypto_generichash(lobby->scoring_key, sizeof(lobby->scoring_key), (const uint8_t *)name, sizeof(*name),
                       NULL, 0);
    joins->runtime->crew.loads[lobby->worker]++;
    HASH_ADD(hh, joins->lobbies, name, sizeof(*name), lobby);
    if (lobby->timer && lobby->hh.tbl && timer_set(lobby->timer, 0) == 0)
        return lobby;
    lobby_free(lobby);
    return NULL;
}

/* Says no if there is no memory. */
static bool lobby_add(struct lobby *lobby, struct joiner *joiner)
{
    HASH_ADD(hh, lobby->by_ticket, message.ticket, sizeof(joiner->message.ticket), joiner);
    if (!joiner->hh.tbl)
        return false;
    DL_APPEND(lobby->joiners, joiner);
    lobby->joiner_count++;
    lobby_offer_soon(lobby);
    return true;
}

static void lobby_remove(struct lobby *lobby, struct joiner *joiner)
{
    HASH_DEL(lobby->by_ticket, joiner);
    DL_DELETE(lobby->joiners, joiner);
    if (--lobby->joiner_count == 0)
        charge_release(&lobby->charge);
    lobby_offer_soon(lobby);
}

void lobby_refuse_all(struct lobby *lobby, Pb__Status status, const char *why)
{
    struct joiner *joiner, *next;
    DL_FOREACH_SAFE(lobby->joiners, joiner, next)
        joiner_refuse(joiner, status, why);
}

void lobby_take_refusal(struct joins *joins, const Pb__Refusal *refusal)
{
    const struct group_name name = group_name_of(refusal->uid, refusal->name, refusal->shrinks);
    struct joiner *joiner = joiner_find(joins, &name, refusal->ticket);
    /* The answer to ask_to_leave, of which the client hears nothing. */
    if (joiner && refusal->status == PB__STATUS__PENDING)
        joiner_free(joiner);
    else if (joiner)
        joiner_refuse(joiner, refusal->status, refusal->error);
}

void lobby_take_hosts(struct joins *joins, uint32_t node, Pb__Notice **notice)
{
    const Pb__Offer *hosts = (*notice)->hosts;
    const struct group_name name = group_name_of(hosts->uid, hosts->name, 0);
    struct lobby *lobby = lobby_find(joins, &name);
    if (!lobby || lobby->home != node)
        return;
    message_free(lobby->hosted);
    lobby->hosted = hosts->party && hosts->n_joiners ? TAKE(*notice) : NULL;
}

void lobbies_lose_parent(const struct joins *joins, const struct group *parent)
{
    for (const struct lobby *lobby = joins->lobbies; lobby; lobby = lobby->hh.next) {
        struct joiner *joiner, *next;
        DL_FOREACH_SAFE(lobby->joiners, joiner, next)
            if (joiner->parent == parent->generation && !lobby->name.shrinks)
                joiner_refuse(joiner, parent->breakage.status, parent->cause);
    }
}

void lobbies_lose_node(struct joins *joins, uint32_t node, const char *why)
{
    for (struct lobby *lobby = joins->lobbies; lobby; lobby = lobby->hh.next) {
        if (lobby->home != node)
            continue;
        if (lobby->hosted) {
            char cause[CAUSE_BYTES];
            describe_lost_joiners(joins->runtime->roll, lobby->hosted->hosts, 1, why, cause);
            message_free(TAKE(lobby->hosted));
            lobby_refuse_all(lobby, PB__STATUS__RANK_LOST, cause);
        }
        lobby_offer_soon(lobby);
    }
}

void lobbies_reconsider(struct joins *joins)
{
    for (struct lobby *lobby = joins->lobbies; lobby; lobby = lobby->hh.next)
        lobby_offer_soon(lobby);
}

void lobbies_free(struct joins *joins)
{
    struct lobby *lobby, *next;
    HASH_ITER(hh, joins->lobbies, lobby, next) {
        while (lobby->joiners)
            joiner_free(lobby->joiners);
        lobby_free(lobby);
    }
}

#define OFFER_INTERVAL SECOND

/* Schedules that send, so that several changes go in one message. An offer takes time in proportion to its
 * joiners and to the nodes that might be its home, so large ones keep their distance. Otherwise n joins would
 * cost n squared. */
static void lobby_offer_soon(struct lobby *lobby)
{
    const int64_t distance = (10 * lobby->joiner_count + roll_count(lobby->runtime->roll)) * MICROSECOND;
    const int64_t left = lobby->offered + distance - clock_now();
    timer_set(lobby->timer, left < MILLISECOND ? 0 : left);
}

static uint64_t score(const struct lobby *lobby, const char *node)
{
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)node, strlen(node), lobby->scoring_key);
    return hash;
}

/* The group that is being shrunk, or NULL. */
static const Pb__Formation *parent_of(const struct lobby *lobby)
{
    const struct group *parent =
        lobby->name.shrinks ? group_by_generation(lobby->joins->groups, lobby->name.shrinks) : NULL;
    return parent ? parent->formation : NULL;
}

/* Survivors meet on one of their own nodes. ROLL_UNKNOWN past the last. */
static uint32_t candidate(const struct roll *roll, const Pb__Formation *parent, uint32_t index)
{
    if (parent)
        return index < parent->n_parties ? roll_find(roll, parent->parties[index]->node) : ROLL_UNKNOWN;
    return index < roll_count(roll) ? index : ROLL_UNKNOWN;
}

/* A home that has ranks of its own in the join is needed anyway, so it is kept until it is lost. */
static bool is_passed_over(const struct lobby *lobby, uint32_t node)
{
    return peers_is_silent(lobby->runtime->peers, node) && !(node == lobby->home && lobby->hosted);
}

static uint32_t choose_home(const struct lobby *lobby, bool probe)
{
    const struct roll *roll = lobby->runtime->roll;
    const Pb__Formation *parent = parent_of(lobby);
    struct peers *peers = lobby->runtime->peers;
    uint32_t home = roll->self.node, node;

    /* A group that is all here needs nobody else, and forms even if every other node is down. */
    if (lobby->joiner_count >= lobby->joiners->message.size)
        return home;

    uint64_t best = score(lobby, roll->self.name);
    for (uint32_t i = 0; (node = candidate(roll, parent, i)) != ROLL_UNKNOWN; i++) {
        const uint64_t own = score(lobby, roll_name(roll, node));
        if (own > best && (parent || roll_lists(roll, node)) && !is_passed_over(lobby, node)) {
            best = own;
            home = node;
        }
    }
    for (uint32_t i = 0; probe && (node = candidate(roll, parent, i)) != ROLL_UNKNOWN; i++)
        if (is_passed_over(lobby, node) && roll_lists(roll, node) &&
            score(lobby, roll_name(roll, node)) > best)
            peers_probe(peers, node);
    return home;
}

/* With no joiners, this withdraws the last offer. */
static bool send_offer(const struct lobby *lobby, const struct joiner *joiners, bool with_circle)
{
    const struct joins *joins = lobby->joins;
    const Pb__Formation *parent = joiners ? parent_of(lobby) : NULL;
    CLEANUP(free) Pb__Joiner **messages = joiners ? calloc(lobby->joiner_count, sizeof(*messages)) : NULL;
    const size_t circle_size = parent && with_circle ? parent->n_parties : 0;
    CLEANUP(free) char **circle = circle_size ? calloc(circle_size, sizeof(*circle)) : NULL;
    if ((joiners && !messages) || (circle_size && !circle))
        return false;

    Pb__Party party = PB__PARTY__INIT;
    party.node = (char *)joins->runtime->roll->self.name;
    party.incarnation = joins->runtime->roll->incarnation;
    party.worker = (Pb__Worker *)engine_message(joins->runtime->crew.engines[lobby->worker]);

    Pb__Offer offer = group_name_offer(&lobby->name, &party);
    for (offer.joiners = messages; joiners; joiners = joiners->next)
        messages[offer.n_joiners++] = (Pb__Joiner *)&joiners->message;
    offer.leaving = joins->leaving;
    offer.ancestor = parent ? parent->shrinks : 0;
    for (offer.circle = circle; offer.n_circle < circle_size; offer.n_circle++)
        circle[offer.n_circle] = parent->parties[offer.n_circle]->node;

    peers_send(joins->runtime->peers, lobby->home, NOTICE(OFFER, .offer = &offer));
    return true;
}

/* Withdraws the offer from the last one. Accepts ROLL_UNKNOWN. */
static void lobby_move_home(struct lobby *lobby, uint32_t home)
{
    struct peers *peers = lobby->runtime->peers;
    if (home == lobby->home)
        return;

    if (lobby->home != ROLL_UNKNOWN) {
        if (peers_state(peers, lobby->home) == PEER_CONNECTED)
            send_offer(lobby, NULL, false);
        peers_unwatch(peers, lobby->home);
    }
    message_free(TAKE(lobby->hosted));
    lobby->home = home;
    if (home != ROLL_UNKNOWN)
        peers_watch(peers, home);
}

/* The clients repeat their joins to the next daemon. But a Formation may be on its way, and only the home
 * knows.
 */
static bool ask_to_leave(struct lobby *lobby)
{
    timer_set(lobby->timer, OFFER_INTERVAL);
    if (lobby->home != ROLL_UNKNOWN && peers_state(lobby->runtime->peers, lobby->home) == PEER_CONNECTED)
        return send_offer(lobby, lobby->joiners, false);
    while (lobby->joiners)
        joiner_free(lobby->joiners);
    return false;
}

/* Sends the waiting ranks to the home. At least one must be waiting. Returns false if it cannot be sent now.
 */
static bool lobby_offer(struct lobby *lobby)
{
    if (lobby->joins->leaving)
        return ask_to_leave(lobby);

    /* Offers follow every join, but probes keep their own pace. */
    lobby->offered = clock_now();
    const bool probe = lobby->offered >= lobby->next_probe;
    if (probe)
        lobby->next_probe = lobby->offered + OFFER_INTERVAL / 2;
    lobby_move_home(lobby, choose_home(lobby, probe));
    timer_set(lobby->timer, OFFER_INTERVAL);

    /* An offer that waited for the link would be stale by then. Finding the node brings us back here. */
    if (peers_state(lobby->runtime->peers, lobby->home) == PEER_CONNECTED)
        return send_offer(lobby, lobby->joiners, false);
    peers_probe(lobby->runtime->peers, lobby->home);
    return false;
}

void lobby_offer_circle(struct joins *joins, uint32_t node, const Pb__Offer *wanted)
{
    const struct group_name name = group_name_of(wanted->uid, wanted->name, wanted->shrinks);
    const struct lobby *lobby = lobby_find(joins, &name);
    if (lobby && lobby->home == node && lobby->joiners)
        send_offer(lobby, lobby->joiners, true);
}

/* How long a joiner whose time is up waits to hear from the home who is missing. */
#define VERDICT_PATIENCE (2 * SECOND)

void joiner_free(struct joiner *joiner)
{
    DL_DELETE2(joiner->client->joiners, joiner, client_prev, client_next);
    lobby_remove(joiner->lobby, joiner);
    charge_release(&joiner->charge);
    event_free(joiner->timer);
    free(joiner);
}

/* Ranks that are said to be missing may be waiting behind a node that cannot be reached, or at another home.
 */
static void explain_timeout(const struct runtime *runtime, char *text, size_t size)
{
    const struct roll *roll = runtime->roll;
    uint32_t node = 0;
    while (node < roll_count(roll) && (!roll_lists(roll, node) || (!peers_is_silent(runtime->peers, node) &&
                                                                   !peers_disagrees(runtime->peers, node))))
        node++;

    if (node < roll_count(roll) && peers_disagrees(runtime->peers, node))
        snprintf(text, size, "; node %s has another list of nodes in its colld.conf", roll_name(roll, node));
    else if (node < roll_count(roll))
        snprintf(text, size, "; node %s is unreachable: %s", roll_name(roll, node),
                 *peers_error(runtime->peers, node) ? peers_error(runtime->peers, node)
                                                    : "it does not answer");
    else if (roll_is_cluster(roll))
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
static void joiner_refuse(struct joiner *joiner, Pb__Status status, const char *why)
{
    const struct lobby *lobby = joiner->lobby;
    struct account *account = joiner->client->account;

    if (clock_now() >= account->quiet_until) {
        log_group(LOG_INFO, lobby->name.text, account->uid, "group \"%s\" of user %u cannot form: %s",
                  lobby->name.text, account->uid, why);
        account->quiet_until = clock_now() + SECOND;
    }
    refuse(joiner->client, joiner->request_id, &lobby->name, joiner->message.rank, status, why);
    joiner_free(joiner);
}

/* Survivors do without it, but a join cannot. */
void joiner_lose(struct joiner *joiner)
{
    struct lobby *lobby = joiner->lobby;
    if (lobby->name.shrinks)
        return joiner_free(joiner);

    char cause[CAUSE_BYTES];
    describe_death_in_join(&joiner->message, lobby->runtime->roll->self.name, cause);
    joiner->message.dead = true;
    const struct client *client = joiner->client;
    const bool home_knows = lobby_offer(lobby);

    /* One death fails them all, so its process's other ranks here need no offer each. */
    struct joiner *next;
    DL_FOREACH_SAFE(lobby->joiners, joiner, next)
        if (joiner->client == client)
            joiner_free(joiner);
    if (!home_knows)
        lobby_refuse_all(lobby, PB__STATUS__RANK_LOST, cause);
}

/* A node whose list differs may be its own home, and never have met one that would tell it so. */
static void meet_next_node(const struct joins *joins)
{
    if (roll_count(joins->runtime->roll) > 1)
        peers_probe(joins->runtime->peers,
                    (joins->runtime->roll->self.node + 1) % roll_count(joins->runtime->roll));
}

static void on_time_up(UNUSED int fd, UNUSED short what, void *context)
{
    struct joiner *joiner = context;
    struct lobby *lobby = joiner->lobby;
    const struct roll *roll = lobby->runtime->roll;

    if (!joiner->past_half_time) {
        const int64_t left = joiner->deadline - clock_now();
        joiner->past_half_time = true;
        meet_next_node(lobby->joins);
        timer_set(joiner->timer, MAX(left, 0));
        return;
    }
    if (joiner->message.expired) {
        char why[CAUSE_BYTES];
        snprintf(why, sizeof(why),
                 "timed out, and node %s, where the group meets, does not say who is missing",
                 roll_name(roll, lobby->home == ROLL_UNKNOWN ? roll->self.node : lobby->home));
        return joiner_refuse(joiner, PB__STATUS__TIMEOUT, why);
    }
    joiner->message.expired = true;
    timer_set(joiner->timer,
              VERDICT_PATIENCE +
                  (lobby->name.shrinks ? SHRINK_PEER_TIMEOUTS * roll->config->peer_timeout : 0));
    lobby_offer_soon(lobby);
}

PRINTF(3)
static bool reject(const struct application *application, Pb__Status status, const char *format, ...)
{
    char why[CAUSE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof(why), format, arguments);
    va_end(arguments);
    refuse(application->client, application->request_id, &application->name, application->rank, status, why);
    return false;
}

static bool already_waits(const struct member *parent)
{
    for (const struct joiner *joiner = parent->client->joiners; joiner; joiner = joiner->client_next)
        if (joiner->parent == parent->group->generation && joiner->parent_rank == parent->rank)
            return true;
    return false;
}

static bool check(const struct application *application, const struct lobby *lobby)
{
    const struct joins *joins = lobby->joins;
    const struct member *parent = application->parent;
    const struct member *holder = group_find_holder(joins->groups, &application->name, application->rank);

    if (holder && holder->client != application->client)
        return reject(application, PB__STATUS__ARGUMENT,
                      "that rank is taken, by pid %u on %s, and the group is running", holder->pid,
                      joins->runtime->roll->self.name);
    if (lobby->joiner_count == MEMBERS_MAX)
        return reject(application, PB__STATUS__LIMIT, "a group may have at most %d ranks on one node",
                      MEMBERS_MAX);
    if (parent && already_waits(parent))
        return reject(application, PB__STATUS__ARGUMENT, "it is splitting or shrinking that group already");
    if (parent && !application->name.shrinks && !group_is_whole(parent->group))
        return reject(application, parent->group->breakage.status, "%s", parent->group->cause);
    return true;
}

/* A rank that has a parent pays only when the group forms, where all the others hear of a refusal too. */
static bool pay(const struct application *application, struct lobby *lobby, struct charge *charge)
{
    struct account *account = application->client->account;
    enum resource lacking = RESOURCE_COUNT;
    char text[LIMIT_TEXT_BYTES];

    if (application->parent)
        return true;
    if (account_charge(account, RESOURCE_MEMORY, sizeof(struct seat), charge) < 0)
        lacking = RESOURCE_MEMORY;
    else if (!lobby->charge.used && account_charge(account, RESOURCE_GROUPS, 1, &lobby->charge) < 0)
        lacking = RESOURCE_GROUPS;
    return lacking == RESOURCE_COUNT ||
           reject(application, PB__STATUS__LIMIT, "%s",
                  account_explain(account, lacking, lobby->runtime->roll->self.name, text));
}

static bool reject_for_memory(const struct application *application)
{
    return reject(application, PB__STATUS__SYSTEM, "the daemon is out of memory");
}

static bool seat(const struct application *application, struct lobby *lobby, struct joiner *joiner)
{
    return lobby_add(lobby, joiner) || reject_for_memory(application);
}

void joiner_enter(struct joins *joins, const struct application *application)
{
    struct client *client = application->client;
    struct lobby *lobby = lobby_get(joins, &application->name);
    CLEANUP(free) struct joiner *joiner = calloc(1, sizeof(*joiner));
    struct event *timer = lobby && joiner ? evtimer_new(joins->runtime->base, on_time_up, joiner) : NULL;
    if (!timer) {
        reject_for_memory(application);
        return;
    }

    *joiner = (struct joiner){
        .lobby = lobby,
        .client = client,
        .request_id = application->request_id,
        .parent = application->parent ? application->parent->group->generation : 0,
        .parent_rank = application->parent ? application->parent->rank : 0,
        .deadline = clock_now() + application->timeout_ms * MILLISECOND,
        .timer = timer,
        .message = PB__JOINER__INIT,
    };
    joiner->message.ticket = ++joins->last_ticket;
    joiner->message.rank = application->rank;
    joiner->message.size = application->size;
    joiner->message.pid = (uint32_t)client->credentials.pid;
    joiner->message.completed = application->completed;
    if (!check(application, lobby) || !pay(application, lobby, &joiner->charge) ||
        !seat(application, lobby, joiner)) {
        charge_release(&joiner->charge);
        return event_free(timer);
    }

    timer_set(timer, application->timeout_ms * MILLISECOND / 2);
    DL_APPEND2(client->joiners, joiner, client_prev, client_next);
    joiner = NULL;
}

struct joiner *joiner_find(const struct joins *joins, const struct group_name *name, uint64_t ticket)
{
    const struct lobby *lobby = lobby_find(joins, name);
    struct joiner *joiner = NULL;
    if (lobby)
        HASH_FIND(hh, lobby->by_ticket, &ticket, sizeof(ticket), joiner);
    return joiner;
}
