/* A lobby's choice of a home, and its offers to that. */
#include "daemon/join/lobby.h"
#include "daemon/util/timer.h"

#define OFFER_INTERVAL SECOND

/* An offer takes time in proportion to its joiners and to the nodes that might be its home, so large ones
 * keep their distance. Otherwise n joins would cost n squared. */
void lobby_offer_soon(struct lobby *lobby)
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

void lobby_move_home(struct lobby *lobby, uint32_t home)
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

bool lobby_offer(struct lobby *lobby)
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
