/* The service worker: notices between daemons, and which of them answer. */
#include "daemon/transport/control/peers.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/transport/control/doors.h"
#include "daemon/transport/links/pace.h"
#include "daemon/util/log.h"
#include "proto/socket/channel.h"

struct peer {
    struct peer *prev, *next; /* among those with news */
    enum peer_state state;
    const char *error;
    int64_t lost_until;
    int64_t expected_until; /* NEVER from its word that it will restart until it has gone */
    unsigned holders, watchers; /* each watcher is a holder too */
    unsigned silent_beats;
    bool listened_to;
    bool suspect; /* its link has been silent for SUSPECT_AFTER; this counts as a watcher */
    int64_t connecting_since;
    uint64_t roll; /* its digest */
    bool was_lost, was_found; /* news that the owner has yet to hear */
};

struct peers {
    const struct roll *roll;
    struct peers_owner owner;
    struct doors *doors; /* NULL without a cluster */
    struct event *beat;
    struct pace pace;
    size_t holders;
    struct parcel *to_self;
    struct peer *with_news;
    struct peer all[];
};

static void add_news(struct peers *peers, struct peer *peer, bool *news)
{
    if (!peer->was_lost && !peer->was_found)
        DL_APPEND(peers->with_news, peer);
    *news = true;
}

/* A suspect link stays watched until it answers or is lost. Otherwise it could be left silent when its last
 * user goes, and hold up the next. */
static void set_suspect(struct peers *peers, uint32_t node, bool suspect)
{
    if (peers->all[node].suspect != suspect)
        (suspect ? peers_watch : peers_unwatch)(peers, node);
    peers->all[node].suspect = suspect;
}

static void on_lost(void *context, uint32_t node, const char *why, int64_t until)
{
    struct peers *peers = context;
    struct peer *peer = &peers->all[node];
    if (peer->state != PEER_UNREACHABLE)
        log_info("node %s is unreachable: %s", roll_name(peers->roll, node), why);
    peer->state = PEER_UNREACHABLE;
    peer->error = why;
    set_suspect(peers, node, false);
    peer->expected_until = MIN(peer->expected_until, clock_now() + peers->roll->config->peer_timeout);
    peer->lost_until = peer->was_lost ? MAX(peer->lost_until, until) : until;
    add_news(peers, peer, &peer->was_lost);
}

static void note_dialling(struct peer *peer)
{
    if (peer->state != PEER_IDLE)
        return;
    peer->state = PEER_CONNECTING;
    peer->connecting_since = clock_now();
}

static void on_closed(void *context, uint32_t node, bool redialling)
{
    struct peers *peers = context;
    set_suspect(peers, node, false);
    peers->all[node].state = PEER_IDLE;
    if (redialling)
        note_dialling(&peers->all[node]);
}

static bool is_needed(void *peers, uint32_t node)
{
    return ((const struct peers *)peers)->all[node].holders > 0;
}

static void on_connected(void *context, uint32_t node, uint64_t roll)
{
    struct peers *peers = context;
    struct peer *peer = &peers->all[node];
    log_info("connected to node %s", roll_name(peers->roll, node));
    if (roll != peers->roll->edition->digest)
        log_warning("node %s has another list of nodes in its colld.conf, so joins may not find one another",
                    roll_name(peers->roll, node));
    peer->state = PEER_CONNECTED;
    peer->roll = roll;
    peer->expected_until = 0;
    peer->silent_beats = 0;
    set_suspect(peers, node, false);
    add_news(peers, peer, &peer->was_found);

    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = PB__NOTICE__KIND_DOORS;
    notice.doors = (Pb__Doors *)doors_message(peers->doors);
    if (notice.doors->n_addresses > 1)
        peers_send(peers, node, &notice);
}

/* Both ends must take it for a loss, or the other would go on counting on what has been dropped. */
static void lose(struct peers *peers, uint32_t node, const char *why)
{
    if (node == peers->roll->self.node)
        on_lost(peers, node, why, NEVER);
    else
        doors_shut(peers->doors, node, why);
}

static void tell_news(struct peers *peers)
{
    while (peers->with_news) {
        struct peer *peer = peers->with_news;
        const struct peer news = *peer;
        const uint32_t node = (uint32_t)(peer - peers->all);
        DL_DELETE(peers->with_news, peer);
        peer->was_lost = peer->was_found = false;

        if (news.was_lost)
            peers->owner.lost(peers->owner.context, node, news.error, news.lost_until);
        if (news.was_found)
            peers->owner.found(peers->owner.context, node);
    }
}

static void send_beat(struct peers *peers, uint32_t node, Pb__Notice__KindCase kind)
{
    Pb__Empty empty = PB__EMPTY__INIT;
    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = kind;
    notice.ping = &empty;
    peers_send(peers, node, &notice);
}

static void receive(struct peers *peers, uint32_t node, const struct packet *packet)
{
    CLEANUP(message_free)
    Pb__Notice *notice = pb__notice__unpack(NULL, packet->payload_bytes, packet->payload);
    peers->all[node].silent_beats = 0;
    set_suspect(peers, node, false);
    if (!notice)
        lose(peers, node, "a notice from it could not be read");
    else if (notice->kind_case == PB__NOTICE__KIND_DOORS)
        doors_learn(peers->doors, node, notice->doors);
    else if (notice->kind_case == PB__NOTICE__KIND_ROLL)
        peers->all[node].roll = notice->roll;
    else if (notice->kind_case == PB__NOTICE__KIND_PING)
        send_beat(peers, node, PB__NOTICE__KIND_PONG);
    else if (notice->kind_case != PB__NOTICE__KIND_PONG)
        peers->owner.received(peers->owner.context, node, &notice);
}

static void on_received(void *peers, uint32_t node, const struct packet *packet)
{
    /* The loss of an old connection must not be taken for that of what comes over a new one. */
    tell_news(peers);
    receive(peers, node, packet);
}

void peers_send(struct peers *peers, uint32_t node, const Pb__Notice *notice)
{
    struct parcel *parcel = parcel_new(pb__notice__get_packed_size(notice));
    if (!parcel) {
        lose(peers, node, OUT_OF_MEMORY);
        return;
    }
    pb__notice__pack(notice, (uint8_t *)parcel->packet.payload);

    if (node == peers->roll->self.node) {
        DL_APPEND(peers->to_self, parcel);
        return;
    }
    note_dialling(&peers->all[node]);
    doors_send(peers->doors, node, parcel);
}

void peers_probe(struct peers *peers, uint32_t node)
{
    struct peer *peer = &peers->all[node];
    note_dialling(peer);
    /* Not while it is held: each new dial would put off the failure that a group may be waiting for. */
    if (peers_is_silent(peers, node) && !peer->holders)
        doors_redial(peers->doors, node, SUSPECT_AFTER);
    doors_reach(peers->doors, node);
}

void peers_redial(struct peers *peers, uint32_t node)
{
    doors_redial(peers->doors, node, DIAL_COVERS_MAX);
}

/* A node that is not up yet will call when it is. */
void peers_preconnect(struct peers *peers)
{
    const struct roll *roll = peers->roll;
    for (uint32_t node = 0; roll->config->preconnect && node < roll_count(roll); node++)
        if (node != roll->self.node && roll_lists(roll, node))
            peers_probe(peers, node);
}

void peers_tell_roll(struct peers *peers)
{
    for (uint32_t node = 0; node < roll_count(peers->roll); node++)
        if (peers->all[node].state == PEER_CONNECTED)
            peers_send(peers, node, NOTICE(ROLL, .roll = peers->roll->edition->digest));
}

static void on_beat(UNUSED int fd, UNUSED short what, void *context)
{
    struct peers *peers = context;

    peers->owner.beating(peers->owner.context);
    for (uint32_t node = 0; node < roll_count(peers->roll); node++) {
        struct peer *peer = &peers->all[node];
        const bool watched = peer->watchers || peer->listened_to;
        peer->listened_to = false;
        if (!peer->holders || peer->state != PEER_CONNECTED)
            continue;

        peer->silent_beats = pace_count(peer->silent_beats, watched);
        set_suspect(peers, node, peer->silent_beats > peers->pace.per_suspicion);
        if (peer->silent_beats > peers->pace.per_timeout)
            lose(peers, node, SILENT_TOO_LONG);
        else if (peer->silent_beats % BEATS_PER_PING == 0)
            send_beat(peers, node, PB__NOTICE__KIND_PING);
    }
}

void peers_hold(struct peers *peers, uint32_t node)
{
    if (node == peers->roll->self.node)
        return;
    if (peers->all[node].holders++ == 0)
        peers->all[node].silent_beats = 0;
    if (peers->holders++ == 0)
        event_add(peers->beat, &peers->pace.beat);
}

void peers_release(struct peers *peers, uint32_t node)
{
    if (node == peers->roll->self.node)
        return;
    peers->all[node].holders--;
    if (--peers->holders == 0)
        event_del(peers->beat);
}

void peers_watch(struct peers *peers, uint32_t node)
{
    peers_hold(peers, node);
    peers->all[node].watchers++;
}

void peers_unwatch(struct peers *peers, uint32_t node)
{
    peers->all[node].watchers--;
    peers_release(peers, node);
}

void peers_doubt(struct peers *peers, uint32_t node)
{
    const struct peer *peer = &peers->all[node];
    if (peer->state == PEER_CONNECTED && peer->silent_beats > peers->pace.per_timeout / 2)
        lose(peers, node, SILENT_TOO_LONG);
}

void peers_listen(struct peers *peers, uint32_t node)
{
    peers->all[node].listened_to = true;
}

bool peers_progress(struct peers *peers)
{
    const bool moved = peers->doors && doors_progress(peers->doors);
    tell_news(peers);

    struct parcel *own = TAKE(peers->to_self), *parcel, *next;
    DL_FOREACH_SAFE(own, parcel, next) {
        receive(peers, peers->roll->self.node, &parcel->packet);
        free(parcel);
    }
    return !moved && !peers->to_self && !peers->with_news && (!peers->doors || doors_arm(peers->doors));
}

enum peer_state peers_state(const struct peers *peers, uint32_t node)
{
    return node == peers->roll->self.node ? PEER_CONNECTED : peers->all[node].state;
}

bool peers_is_silent(const struct peers *peers, uint32_t node)
{
    const struct peer *peer = &peers->all[node];
    const enum peer_state state = peers_state(peers, node);
    return state == PEER_UNREACHABLE || peer->suspect ||
           (state == PEER_CONNECTING && clock_now() - peer->connecting_since > SUSPECT_AFTER);
}

void peers_note_restart(struct peers *peers, uint32_t node)
{
    peers->all[node].expected_until = NEVER;
}

bool peers_is_restarting(const struct peers *peers, uint32_t node)
{
    return clock_now() < peers->all[node].expected_until;
}

bool peers_disagrees(const struct peers *peers, uint32_t node)
{
    return peers->all[node].state == PEER_CONNECTED && peers->all[node].roll != peers->roll->edition->digest;
}

const char *peers_error(const struct peers *peers, uint32_t node)
{
    return peers_state(peers, node) == PEER_UNREACHABLE ? peers->all[node].error : "";
}

void peers_free(struct peers *peers)
{
    if (!peers)
        return;

    struct parcel *parcel, *next;
    DL_FOREACH_SAFE(peers->to_self, parcel, next)
        free(parcel);
    doors_free(peers->doors);
    if (peers->beat)
        event_free(peers->beat);
    free(peers);
}
DEFINE_CLEANUP(struct peers *, peers_free)

int peers_new(const struct roll *roll, const struct devices *devices, struct event_base *base,
              const struct peers_owner *owner, struct peers **out)
{
    CLEANUP(peers_free)
    struct peers *peers = calloc(1, sizeof(*peers) + roll->capacity * sizeof(struct peer));
    if (!peers)
        return -ENOMEM;
    peers->roll = roll;
    peers->owner = *owner;
    peers->pace = pace_of(roll->config);
    peers->beat = event_new(base, -1, EV_PERSIST, on_beat, peers);
    if (!peers->beat)
        return -ENOMEM;

    const struct doors_owner doors_owner = {peers, on_received, on_connected, on_lost, on_closed, is_needed};
    const int r = roll_is_cluster(roll) ? doors_new(roll, devices, base, &doors_owner, &peers->doors) : 0;
    if (r == 0)
        *out = TAKE(peers);
    return r;
}
