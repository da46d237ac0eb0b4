/* Where this node's ranks wait for their group to form. */
#include "daemon/group/lobby.h"

#include <sodium.h>
#include <utlist.h>

#include "daemon/group/wording.h"
#include "daemon/log.h"
#include "daemon/timer.h"

#define OFFER_INTERVAL SECOND

void lobby_offer_soon(struct lobby *lobby)
{
    timer_set(lobby->timer, 0);
}

static uint64_t score(const struct group_name *name, const char *node)
{
    uint8_t key[crypto_generichash_BYTES_MIN];
    uint64_t hash;
    crypto_generichash(key, sizeof(key), (const uint8_t *)name, sizeof(*name), NULL, 0);
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)node, strlen(node), key);
    return hash;
}

/* The group that is being shrunk, or NULL. */
static const Pb__Formation *parent_of(const struct lobby *lobby)
{
    const struct group *parent =
        lobby->name.shrinks ? group_by_generation(lobby->daemon, lobby->name.shrinks) : NULL;
    return parent ? parent->formation : NULL;
}

/* Survivors meet on one of their own nodes. ROLL_UNKNOWN past the last. */
static uint32_t candidate(const struct roll *roll, const Pb__Formation *parent, uint32_t index)
{
    if (parent)
        return index < parent->n_parties ? roll_find(roll, parent->parties[index]->node) : ROLL_UNKNOWN;
    return index < roll_count(roll) ? index : ROLL_UNKNOWN;
}

static uint32_t choose_home(const struct lobby *lobby, bool probe)
{
    const struct roll *roll = lobby->daemon->roll;
    const Pb__Formation *parent = parent_of(lobby);
    struct peers *peers = lobby->daemon->peers;
    uint32_t home = roll->self.node, node;

    /* A group that is all here needs nobody else, and forms even if every other node is down. */
    if (lobby->joiner_count >= lobby->joiners->message.size)
        return home;

    uint64_t best = score(&lobby->name, roll->self.name);
    for (uint32_t i = 0; (node = candidate(roll, parent, i)) != ROLL_UNKNOWN; i++) {
        const uint64_t own = score(&lobby->name, roll_name(roll, node));
        if (own > best && (parent || roll_lists(roll, node)) &&
            peers_state(peers, node) != PEER_UNREACHABLE) {
            best = own;
            home = node;
        }
    }
    for (uint32_t i = 0; probe && (node = candidate(roll, parent, i)) != ROLL_UNKNOWN; i++)
        if (peers_state(peers, node) == PEER_UNREACHABLE && roll_lists(roll, node) &&
            score(&lobby->name, roll_name(roll, node)) > best)
            peers_probe(peers, node);
    return home;
}

/* With no joiners, this withdraws the last offer. */
static bool send_offer(const struct lobby *lobby, const struct joiner *joiners)
{
    const struct daemon *daemon = lobby->daemon;
    const Pb__Formation *parent = joiners ? parent_of(lobby) : NULL;
    CLEANUP(free) Pb__Joiner **messages = joiners ? calloc(lobby->joiner_count, sizeof(*messages)) : NULL;
    CLEANUP(free) char **circle = parent ? calloc(parent->n_parties, sizeof(*circle)) : NULL;
    if ((joiners && !messages) || (parent && !circle))
        return false;

    Pb__Party party = PB__PARTY__INIT;
    party.node = (char *)daemon->roll->self.name;
    party.incarnation = daemon->roll->incarnation;
    party.worker = (Pb__Worker *)engine_message(daemon->crew.engines[lobby->worker]);
    for (party.joiners = messages; joiners; joiners = joiners->next)
        messages[party.n_joiners++] = (Pb__Joiner *)&joiners->message;

    Pb__Offer offer = group_name_offer(&lobby->name, &party);
    offer.leaving = daemon->handover != NULL;
    offer.ancestor = parent ? parent->shrinks : 0;
    for (offer.circle = circle; parent && offer.n_circle < parent->n_parties; offer.n_circle++)
        circle[offer.n_circle] = parent->parties[offer.n_circle]->node;

    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = PB__NOTICE__KIND_OFFER;
    notice.offer = &offer;
    peers_send(daemon->peers, lobby->home, &notice);
    return true;
}

static void move_home(struct lobby *lobby, uint32_t home)
{
    struct peers *peers = lobby->daemon->peers;
    if (home == lobby->home)
        return;

    if (lobby->home != ROLL_UNKNOWN) {
        if (peers_state(peers, lobby->home) == PEER_CONNECTED)
            send_offer(lobby, NULL);
        peers_unwatch(peers, lobby->home);
    }
    message_free(TAKE(lobby->hosted));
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
    message_free(lobby->hosted);
    free(lobby);
}

/* The clients repeat their joins to the next daemon. But a Formation may be on its way, and only the home
 * knows.
 */
static bool ask_to_leave(struct lobby *lobby)
{
    timer_set(lobby->timer, OFFER_INTERVAL);
    if (lobby->home != ROLL_UNKNOWN && peers_state(lobby->daemon->peers, lobby->home) == PEER_CONNECTED)
        return send_offer(lobby, lobby->joiners);
    while (lobby->joiners)
        joiner_free(lobby->joiners);
    return false;
}

bool lobby_offer(struct lobby *lobby)
{
    if (lobby->daemon->handover)
        return ask_to_leave(lobby);

    /* Offers follow every join, but probes keep their own pace. */
    const bool probe = clock_now() >= lobby->next_probe;
    if (probe)
        lobby->next_probe = clock_now() + OFFER_INTERVAL / 2;
    move_home(lobby, choose_home(lobby, probe));
    timer_set(lobby->timer, OFFER_INTERVAL);

    /* An offer that waited for the link would be stale by then. Finding the node brings us back here. */
    if (peers_state(lobby->daemon->peers, lobby->home) == PEER_CONNECTED)
        return send_offer(lobby, lobby->joiners);
    peers_probe(lobby->daemon->peers, lobby->home);
    return false;
}

static void log_if_stalled(struct lobby *lobby)
{
    const struct roll *roll = lobby->daemon->roll;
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
        move_home(lobby, ROLL_UNKNOWN);
        lobby_free(lobby);
    }
}

struct lobby *lobby_find(const struct daemon *daemon, const struct group_name *name)
{
    struct lobby *lobby;
    HASH_FIND(hh, daemon->lobbies, name, sizeof(*name), lobby);
    return lobby;
}

struct lobby *lobby_get(struct daemon *daemon, const struct group_name *name)
{
    struct lobby *lobby = lobby_find(daemon, name);
    if (lobby || !(lobby = malloc(sizeof(*lobby))))
        return lobby;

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
    if (lobby->timer && lobby->hh.tbl && timer_set(lobby->timer, 0) == 0)
        return lobby;
    lobby_free(lobby);
    return NULL;
}

void lobby_add(struct lobby *lobby, struct joiner *joiner)
{
    DL_APPEND(lobby->joiners, joiner);
    lobby->joiner_count++;
    lobby_offer_soon(lobby);
}

void lobby_remove(struct lobby *lobby, struct joiner *joiner)
{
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

void lobby_send_refusal(const struct daemon *daemon, uint32_t node, const struct group_name *name,
                        uint64_t ticket, Pb__Status status, const char *why)
{
    Pb__Refusal refusal = PB__REFUSAL__INIT;
    refusal.uid = (uint32_t)name->uid;
    refusal.name = (char *)name->text;
    refusal.shrinks = name->shrinks;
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
    const struct group_name name = group_name_of(refusal->uid, refusal->name, refusal->shrinks);
    struct joiner *joiner = joiner_find(daemon, &name, refusal->ticket);
    /* The answer to ask_to_leave, of which the client hears nothing. */
    if (joiner && refusal->status == PB__STATUS__PENDING)
        joiner_free(joiner);
    else if (joiner)
        joiner_refuse(joiner, refusal->status, refusal->error);
}

void lobby_take_hosts(struct daemon *daemon, uint32_t node, Pb__Notice **notice)
{
    const Pb__Offer *hosts = (*notice)->hosts;
    const struct group_name name = group_name_of(hosts->uid, hosts->name, 0);
    struct lobby *lobby = lobby_find(daemon, &name);
    if (!lobby || lobby->home != node)
        return;
    message_free(lobby->hosted);
    lobby->hosted = hosts->party && hosts->party->n_joiners ? TAKE(*notice) : NULL;
}

void lobbies_lose_parent(const struct group *parent)
{
    for (const struct lobby *lobby = parent->daemon->lobbies; lobby; lobby = lobby->hh.next) {
        struct joiner *joiner, *next;
        DL_FOREACH_SAFE(lobby->joiners, joiner, next)
            if (joiner->parent == parent->generation && !lobby->name.shrinks)
                joiner_refuse(joiner, parent->breakage.status, parent->cause);
    }
}

void lobbies_lose_node(struct daemon *daemon, uint32_t node, const char *why)
{
    for (struct lobby *lobby = daemon->lobbies; lobby; lobby = lobby->hh.next) {
        if (lobby->home != node)
            continue;
        if (lobby->hosted) {
            char cause[CAUSE_BYTES];
            describe_lost_party(daemon->roll, lobby->hosted->hosts->party, 0, ITS_DAEMON, why, cause);
            message_free(TAKE(lobby->hosted));
            lobby_refuse_all(lobby, PB__STATUS__RANK_LOST, cause);
        }
        lobby_offer_soon(lobby);
    }
}

void lobbies_reconsider(struct daemon *daemon)
{
    for (struct lobby *lobby = daemon->lobbies; lobby; lobby = lobby->hh.next)
        lobby_offer_soon(lobby);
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
