/* Where this node's ranks wait for their group to form. */
#include "daemon/group/lobby.h"

#include <errno.h>
#include <sodium.h>
#include <utlist.h>

#include "daemon/group/group.h"
#include "proto/base/clock.h"

#define OFFER_INTERVAL SECOND
/* How long a joiner whose time is up waits to hear from the home who is missing. */
#define VERDICT_PATIENCE (2 * SECOND)

static void set_timer(struct event *timer, int64_t span)
{
    const struct timeval when = clock_timeval(span);
    evtimer_add(timer, &when);
}

/* Many changes in one turn of the loop make one offer. */
static void offer_soon(struct lobby *lobby)
{
    set_timer(lobby->timer, 0);
}

static uint64_t score(const struct group_name *name, const char *node)
{
    uint8_t key[crypto_generichash_BYTES_MIN];
    uint64_t hash;
    crypto_generichash(key, sizeof(key), (const uint8_t *)name, sizeof(*name), NULL, 0);
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)node, strlen(node), key);
    return hash;
}

static uint32_t choose_home(const struct lobby *lobby, bool probe)
{
    const struct roll *roll = lobby->daemon->roll;
    struct peers *peers = lobby->daemon->peers;
    uint32_t home = roll->self.node;

    /* A group that is all here needs nobody else, and forms even if every other node is down. */
    if (lobby->joiner_count >= lobby->joiners->message.size)
        return home;

    uint64_t best = score(&lobby->name, roll->self.name);
    for (uint32_t node = 0; node < roll_count(roll); node++) {
        const uint64_t own = score(&lobby->name, roll_name(roll, node));
        if (own > best && peers_state(peers, node) != PEER_UNREACHABLE) {
            best = own;
            home = node;
        }
    }
    for (uint32_t node = 0; probe && node < roll_count(roll); node++)
        if (peers_state(peers, node) == PEER_UNREACHABLE && score(&lobby->name, roll_name(roll, node)) > best)
            peers_probe(peers, node);
    return home;
}

/* With no joiners, this withdraws the last offer. */
static void send_offer(const struct lobby *lobby, Pb__Joiner **joiners, size_t count)
{
    const struct daemon *daemon = lobby->daemon;
    Pb__Party party = PB__PARTY__INIT;
    party.node = (char *)daemon->roll->self.name;
    party.incarnation = daemon->roll->incarnation;
    party.worker = (Pb__Worker *)engine_message(daemon->crew.engines[lobby->worker]);
    party.joiners = joiners;
    party.n_joiners = count;
    Pb__Offer offer = PB__OFFER__INIT;
    offer.uid = (uint32_t)lobby->name.uid;
    offer.name = (char *)lobby->name.text;
    offer.party = &party;
    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = PB__NOTICE__KIND_OFFER;
    notice.offer = &offer;
    peers_send(daemon->peers, lobby->home, &notice);
}

static void move_home(struct lobby *lobby, uint32_t home)
{
    struct peers *peers = lobby->daemon->peers;
    if (home == lobby->home)
        return;

    if (lobby->home != ROLL_UNKNOWN) {
        if (peers_state(peers, lobby->home) == PEER_CONNECTED)
            send_offer(lobby, NULL, 0);
        peers_unwatch(peers, lobby->home);
    }
    lobby->home = home;
    if (home != ROLL_UNKNOWN)
        peers_watch(peers, home);
}

static void lobby_free(struct lobby *lobby)
{
    lobby->daemon->crew.loads[lobby->worker]--;
    if (lobby->hh.tbl)
        HASH_DEL(lobby->daemon->lobbies, lobby);
    if (lobby->timer)
        event_free(lobby->timer);
    free(lobby);
}

static void on_offer_due(UNUSED int fd, UNUSED short what, void *context)
{
    struct lobby *lobby = context;
    if (!lobby->joiners) {
        move_home(lobby, ROLL_UNKNOWN);
        return lobby_free(lobby);
    }

    /* Offers follow every join, but probes keep their own pace. */
    const bool probe = clock_now() >= lobby->next_probe;
    if (probe)
        lobby->next_probe = clock_now() + OFFER_INTERVAL / 2;
    move_home(lobby, choose_home(lobby, probe));
    set_timer(lobby->timer, OFFER_INTERVAL);

    /* An offer that waited for the link would be stale by then. Finding the node brings us back here. */
    if (peers_state(lobby->daemon->peers, lobby->home) != PEER_CONNECTED)
        return peers_probe(lobby->daemon->peers, lobby->home);

    CLEANUP(free) Pb__Joiner **messages = calloc(lobby->joiner_count, sizeof(*messages));
    if (!messages)
        return;
    size_t count = 0;
    struct joiner *joiner;
    DL_FOREACH(lobby->joiners, joiner)
        messages[count++] = &joiner->message;
    send_offer(lobby, messages, count);
}

static struct lobby *lobby_find(const struct daemon *daemon, const struct group_name *name)
{
    struct lobby *lobby;
    HASH_FIND(hh, daemon->lobbies, name, sizeof(*name), lobby);
    return lobby;
}

static struct lobby *lobby_new(struct daemon *daemon, const struct group_name *name)
{
    struct lobby *lobby = malloc(sizeof(*lobby));
    if (!lobby)
        return NULL;
    *lobby = (struct lobby){
        .name = *name,
        .daemon = daemon,
        .worker = crew_least_loaded(&daemon->crew),
        .home = ROLL_UNKNOWN,
        .timer = evtimer_new(daemon->base, on_offer_due, lobby),
        .opened = clock_now(),
    };
    daemon->crew.loads[lobby->worker]++;
    HASH_ADD(hh, daemon->lobbies, name, sizeof(*name), lobby);
    if (lobby->timer && lobby->hh.tbl)
        return lobby;
    lobby_free(lobby);
    return NULL;
}

void joiner_free(struct joiner *joiner)
{
    DL_DELETE2(joiner->client->joiners, joiner, client_prev, client_next);
    DL_DELETE(joiner->lobby->joiners, joiner);
    joiner->lobby->joiner_count--;
    offer_soon(joiner->lobby);
    event_free(joiner->timer);
    free(joiner);
}

/* Ranks that are said to be missing may be waiting behind a node that cannot be reached. */
static void explain_timeout(const struct daemon *daemon, char *text, size_t size)
{
    const struct roll *roll = daemon->roll;
    uint32_t node = 0;
    while (node < roll_count(roll) && peers_state(daemon->peers, node) != PEER_UNREACHABLE)
        node++;

    if (node < roll_count(roll))
        snprintf(text, size, "; node %s is unreachable: %s", roll_name(roll, node),
                 peers_error(daemon->peers, node));
    else if (roll_is_cluster(roll))
        snprintf(text, size, "; if they did start, try \"collctl peers\" on their nodes");
}

static void refuse(struct joiner *joiner, Pb__Status status, const char *why)
{
    char hint[CAUSE_BYTES] = "";
    if (status == PB__STATUS__TIMEOUT)
        explain_timeout(joiner->lobby->daemon, hint, sizeof(hint));
    client_refuse(joiner->client, joiner->request_id, status, "rank %u cannot join group \"%s\": %s%s",
                  joiner->message.rank, joiner->lobby->name.text, why, hint);
    joiner_free(joiner);
}

static void on_time_up(UNUSED int fd, UNUSED short what, void *context)
{
    struct joiner *joiner = context;
    const struct lobby *lobby = joiner->lobby;

    if (joiner->message.expired) {
        char why[CAUSE_BYTES];
        snprintf(why, sizeof(why),
                 "timed out, and node %s, where the group meets, does not say who is missing",
                 roll_name(lobby->daemon->roll,
                           lobby->home == ROLL_UNKNOWN ? lobby->daemon->roll->self.node : lobby->home));
        return refuse(joiner, PB__STATUS__TIMEOUT, why);
    }
    joiner->message.expired = true;
    set_timer(joiner->timer, VERDICT_PATIENCE);
    offer_soon(joiner->lobby);
}

int lobby_enter(struct client *client, uint32_t request_id, const Pb__Join *join, const struct group *parent)
{
    struct daemon *daemon = client->daemon;
    const struct group_name name = group_name_of(client->credentials.uid, join->name);

    const struct member *holder = group_find_holder(daemon, &name, join->rank);
    if (holder && holder->client != client) {
        client_refuse(
            client, request_id, PB__STATUS__ARGUMENT,
            "rank %u cannot join group \"%s\": that rank is taken, by pid %u on %s, and the group is running",
            join->rank, name.text, holder->pid, daemon->roll->self.name);
        return 0;
    }

    struct lobby *lobby = lobby_find(daemon, &name);
    if (!lobby)
        lobby = lobby_new(daemon, &name);
    if (!lobby)
        return -ENOMEM;
    offer_soon(lobby);

    struct joiner *joiner = malloc(sizeof(*joiner));
    struct event *timer = joiner ? evtimer_new(daemon->base, on_time_up, joiner) : NULL;
    if (!timer) {
        free(joiner);
        return -ENOMEM;
    }
    *joiner = (struct joiner){
        .lobby = lobby,
        .client = client,
        .request_id = request_id,
        .parent = parent ? parent->generation : 0,
        .deadline = clock_now() + join->timeout_ms * MILLISECOND,
        .timer = timer,
        .message = PB__JOINER__INIT,
    };
    joiner->message.ticket = ++daemon->last_ticket;
    joiner->message.rank = join->rank;
    joiner->message.size = join->size;
    joiner->message.pid = (uint32_t)client->credentials.pid;
    set_timer(timer, join->timeout_ms * MILLISECOND);
    DL_APPEND(lobby->joiners, joiner);
    DL_APPEND2(client->joiners, joiner, client_prev, client_next);
    lobby->joiner_count++;
    if (parent && !group_is_whole(parent))
        lobbies_lose_parent(parent);
    return 0;
}

struct joiner *joiner_find(const struct daemon *daemon, const struct group_name *name, uint64_t ticket)
{
    const struct lobby *lobby = lobby_find(daemon, name);
    struct joiner *joiner = NULL;
    if (lobby)
        DL_SEARCH_SCALAR(lobby->joiners, joiner, message.ticket, ticket);
    return joiner;
}

void lobby_send_refusal(const struct daemon *daemon, uint32_t node, const struct group_name *name,
                        uint64_t ticket, Pb__Status status, const char *why)
{
    Pb__Refusal refusal = PB__REFUSAL__INIT;
    refusal.uid = (uint32_t)name->uid;
    refusal.name = (char *)name->text;
    refusal.ticket = ticket;
    refusal.status = status;
    refusal.error = (char *)why;
    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = PB__NOTICE__KIND_REFUSAL;
    notice.refusal = &refusal;
    peers_send(daemon->peers, node, &notice);
}

void lobby_take_refusal(struct daemon *daemon, const Pb__Refusal *refusal)
{
    const struct group_name name = group_name_of(refusal->uid, refusal->name);
    struct joiner *joiner = joiner_find(daemon, &name, refusal->ticket);
    if (joiner)
        refuse(joiner, refusal->status, refusal->error);
}

void lobbies_lose_parent(const struct group *parent)
{
    for (const struct lobby *lobby = parent->daemon->lobbies; lobby; lobby = lobby->hh.next) {
        struct joiner *joiner, *next;
        DL_FOREACH_SAFE(lobby->joiners, joiner, next)
            if (joiner->parent == parent->generation)
                refuse(joiner, parent->breakage.status, parent->cause);
    }
}

void lobbies_reconsider(struct daemon *daemon, uint32_t lost_node)
{
    struct lobby *lobby, *next;
    HASH_ITER(hh, daemon->lobbies, lobby, next)
        if (lost_node == ROLL_UNKNOWN || lost_node == lobby->home)
            offer_soon(lobby);
}

void lobbies_free(struct daemon *daemon)
{
    struct lobby *lobby, *next;
    HASH_ITER(hh, daemon->lobbies, lobby, next) {
        while (lobby->joiners)
            joiner_free(lobby->joiners);
        lobby_free(lobby);
    }
}
