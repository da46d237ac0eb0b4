/* Where this node's ranks wait for their group to form. */
#include "daemon/join/lobby.h"

#include <utlist.h>

#include "daemon/group/wording.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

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

struct lobby *lobby_get(struct joins *joins, const struct group_name *name)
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

bool lobby_add(struct lobby *lobby, struct joiner *joiner)
{
    HASH_ADD(hh, lobby->by_ticket, message.ticket, sizeof(joiner->message.ticket), joiner);
    if (!joiner->hh.tbl)
        return false;
    DL_APPEND(lobby->joiners, joiner);
    lobby->joiner_count++;
    lobby_offer_soon(lobby);
    return true;
}

void lobby_remove(struct lobby *lobby, struct joiner *joiner)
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
