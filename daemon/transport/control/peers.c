/* Notices and heartbeats between daemons. */
#include "daemon/transport/control/peers.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/transport/control/channels.h"
#include "daemon/transport/links/heartbeat.h"
#include "daemon/transport/ports/outbound.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"
#include "proto/socket/channel.h"

/* A new daemon dials its groups' nodes itself, so this matters only after a network failure. */
#define REDIAL_INTERVAL (200 * MILLISECOND)

struct peer {
    struct peer *prev, *next; /* in the list of peers with unreported events */
    enum peer_state state;
    const char *error;
    const char *lost_why;
    int64_t lost_until;
    const char *first_error; /* of the link that was up */
    bool has_connected; /* ever */
    bool is_lost; /* until a link comes up */
    bool has_missed; /* it may have missed notices; cleared when it is reported found */
    unsigned holders, watchers; /* each watcher is a holder too */
    struct liveness liveness;
    bool suspect; /* its link has been silent for SUSPECT_AFTER; this counts as a watcher */
    int64_t connecting_since;
    uint64_t node_table; /* its digest */
    bool was_cut_off, was_lost, was_found; /* events not yet reported to the owner */
};

struct peers {
    const struct node_table *node_table;
    struct peers_owner owner;
    struct control_channels *channels; /* NULL without a cluster */
    struct event *beat, *redial;
    bool expects_restarts;
    struct beat_timing timing;
    size_t holders;
    struct send_request *to_self;
    struct peer *with_events;
    struct peer all[];
};

static void queue_event(struct peers *peers, struct peer *peer, bool *news)
{
    if (!peer->was_cut_off && !peer->was_lost && !peer->was_found)
        DL_APPEND(peers->with_events, peer);
    *news = true;
}

/* A suspect link stays watched until it answers or is lost. Otherwise a dead link could outlast its last
 * user, and stall the next one. */
static void set_suspect(struct peers *peers, uint32_t node, bool suspect)
{
    if (peers->all[node].suspect != suspect)
        (suspect ? peers_watch : peers_unwatch)(peers, node);
    peers->all[node].suspect = suspect;
}

static void note_lost(struct peers *peers, uint32_t node, const char *why, int64_t until)
{
    struct peer *peer = &peers->all[node];

    peer->is_lost = true;
    peer->lost_why = why;
    set_suspect(peers, node, false);
    peer->lost_until = peer->was_lost ? MAX(peer->lost_until, until) : until;
    queue_event(peers, peer, &peer->was_lost);
}

/* A link that has failed is dialled again at once, since the failure may have been only its own. */
static void on_cut_off(void *context, uint32_t node, const char *why, int64_t until)
{
    struct peers *peers = context;
    struct peer *peer = &peers->all[node];
    const bool was_up = peer->state == PEER_CONNECTED;

    if (peer->state != PEER_UNREACHABLE)
        log_info("node %s is unreachable: %s", node_table_name(peers->node_table, node), why);
    peer->state = PEER_UNREACHABLE;
    peer->error = why;
    peer->first_error = was_up ? why : peer->first_error;
    peer->has_missed = true;
    queue_event(peers, peer, &peer->was_cut_off);

    if (peer->is_lost || (!peers->expects_restarts && !peer->first_error))
        note_lost(peers, node, why, until);
    else if (!peers->expects_restarts && !was_up && strcmp(why, NOTHING_LISTENS) == 0)
        note_lost(peers, node, peer->first_error, NEVER);
    else if (was_up)
        timer_set(peers->redial, 0);
    else
        timer_ensure(peers->redial, REDIAL_INTERVAL);
}

static void on_redial(UNUSED int fd, UNUSED short what, void *context)
{
    struct peers *peers = context;

    for (uint32_t node = 0; node < node_table_count(peers->node_table); node++)
        if (peers->all[node].holders && peers->all[node].state == PEER_UNREACHABLE &&
            !peers->all[node].is_lost)
            control_channels_reach(peers->channels, node);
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

static void on_connected(void *context, uint32_t node, uint64_t node_table)
{
    struct peers *peers = context;
    struct peer *peer = &peers->all[node];
    log_info("connected to node %s", node_table_name(peers->node_table, node));
    if (node_table != peers->node_table->version->digest)
        log_warning("node %s has another list of nodes in its colld.conf, so joins may not find one another",
                    node_table_name(peers->node_table, node));
    peer->state = PEER_CONNECTED;
    peer->node_table = node_table;
    peer->has_connected = true;
    peer->is_lost = false;
    peer->first_error = NULL;
    peer->liveness.silent_beats = 0;
    set_suspect(peers, node, false);
    queue_event(peers, peer, &peer->was_found);

    Pb__ControlChannels *channels = (Pb__ControlChannels *)peers_own_channels(peers);
    if (channels)
        peers_send(peers, node, NOTICE(CONTROL_CHANNELS, .control_channels = channels));
}

/* Closes the links, so that the peer knows of the loss too. Otherwise it would wait for messages that were
 * dropped. */
static void lose(struct peers *peers, uint32_t node, const char *why)
{
    peers->all[node].is_lost = true;
    if (node == peers->node_table->self.node)
        on_cut_off(peers, node, why, NEVER);
    else
        control_channels_shut(peers->channels, node, why);
}

static void report_events(struct peers *peers)
{
    while (peers->with_events) {
        struct peer *peer = peers->with_events;
        const struct peer news = *peer;
        const uint32_t node = (uint32_t)(peer - peers->all);
        DL_DELETE(peers->with_events, peer);
        peer->was_cut_off = peer->was_lost = peer->was_found = false;
        peer->has_missed &= !news.was_found || peer->state != PEER_CONNECTED;

        if (news.was_cut_off)
            peers->owner.cut_off(peers->owner.context, node, news.error);
        if (news.was_lost)
            peers->owner.lost(peers->owner.context, node, news.lost_why, news.lost_until);
        if (news.was_found)
            peers->owner.found(peers->owner.context, node, news.has_missed);
    }
}

static void receive(struct peers *peers, uint32_t node, const struct packet *packet)
{
    CLEANUP(message_free)
    Pb__Notice *notice = pb__notice__unpack(NULL, packet->payload_bytes, packet->payload);
    peers->all[node].liveness.silent_beats = 0;
    set_suspect(peers, node, false);
    if (!notice)
        lose(peers, node, "a notice from it could not be read");
    else if (notice->kind_case == PB__NOTICE__KIND_CONTROL_CHANNELS)
        control_channels_learn(peers->channels, node, notice->control_channels);
    else if (notice->kind_case == PB__NOTICE__KIND_NODE_TABLE)
        peers->all[node].node_table = notice->node_table;
    else if (notice->kind_case == PB__NOTICE__KIND_PING)
        peers_send(peers, node, NOTICE(PONG, .pong = &(Pb__Empty)PB__EMPTY__INIT));
    else if (notice->kind_case != PB__NOTICE__KIND_PONG)
        peers->owner.received(peers->owner.context, node, &notice);
}

static void on_received(void *peers, uint32_t node, const struct packet *packet)
{
    /* Report an old connection's loss first, so that the owner does not apply it to messages from the new
     * one. */
    report_events(peers);
    receive(peers, node, packet);
}

void peers_send(struct peers *peers, uint32_t node, const Pb__Notice *notice)
{
    struct send_request *request = send_request_new(pb__notice__get_packed_size(notice));
    if (!request)
        return lose(peers, node, OUT_OF_MEMORY);
    pb__notice__pack(notice, (uint8_t *)request->packet.payload);

    if (node == peers->node_table->self.node) {
        DL_APPEND(peers->to_self, request);
        return;
    }
    note_dialling(&peers->all[node]);
    control_channels_send(peers->channels, node, request);
}

const Pb__ControlChannels *peers_own_channels(const struct peers *peers)
{
    const Pb__ControlChannels *channels = peers->channels ? control_channels_message(peers->channels) : NULL;
    return channels && channels->n_addresses > 1 ? channels : NULL;
}

void peers_expect(struct peers *peers, uint32_t node, const Pb__ControlChannels *channels)
{
    struct peer *peer = &peers->all[node];

    if (peer->is_lost && peers->expects_restarts) {
        peer->is_lost = false;
        peer->liveness.silent_beats = 0;
    }
    /* A node that has been connected has given its addresses itself, and those may be newer. */
    if (channels && peers->channels && node != peers->node_table->self.node && !peer->has_connected)
        control_channels_learn(peers->channels, node, channels);
}

void peers_probe(struct peers *peers, uint32_t node)
{
    struct peer *peer = &peers->all[node];
    note_dialling(peer);
    /* Do not redial a held node: each new dial would delay the failure that a group may be waiting for. */
    if (peers_is_silent(peers, node) && !peer->holders)
        control_channels_redial(peers->channels, node, SUSPECT_AFTER);
    control_channels_reach(peers->channels, node);
}

void peers_redial(struct peers *peers, uint32_t node)
{
    control_channels_redial(peers->channels, node, DIAL_COVERS_MAX);
}

/* A node that is not up yet will connect to this one when it starts. */
void peers_preconnect(struct peers *peers)
{
    const struct node_table *table = peers->node_table;
    for (uint32_t node = 0; table->config->preconnect && node < node_table_count(table); node++)
        if (node != table->self.node && node_table_lists(table, node))
            peers_probe(peers, node);
}

void peers_announce_node_table(struct peers *peers)
{
    for (uint32_t node = 0; node < node_table_count(peers->node_table); node++)
        if (peers->all[node].state == PEER_CONNECTED)
            peers_send(peers, node, NOTICE(NODE_TABLE, .node_table = peers->node_table->version->digest));
}

static void on_beat(UNUSED int fd, UNUSED short what, void *context)
{
    struct peers *peers = context;

    peers->owner.beating(peers->owner.context);
    for (uint32_t node = 0; node < node_table_count(peers->node_table); node++) {
        struct peer *peer = &peers->all[node];
        if (!peer->holders || peer->is_lost || peer->state == PEER_IDLE) {
            peer->liveness.wanted = false;
            continue;
        }

        const bool is_up = peer->state == PEER_CONNECTED;
        const bool is_monitored = liveness_beat(&peer->liveness, peer->watchers || !is_up);
        set_suspect(peers, node, is_up && peer->liveness.silent_beats > peers->timing.per_suspicion);
        if (liveness_has_expired(&peer->liveness, &peers->timing))
            lose(peers, node, SILENT_TOO_LONG);
        else if (is_up && is_monitored)
            peers_send(peers, node, NOTICE(PING, .ping = &(Pb__Empty)PB__EMPTY__INIT));
        else if (!is_up)
            control_channels_redial(peers->channels, node, SUSPECT_AFTER);
    }
}

void peers_hold(struct peers *peers, uint32_t node)
{
    if (node == peers->node_table->self.node)
        return;
    if (peers->all[node].holders++ == 0)
        peers->all[node].liveness.silent_beats = 0;
    if (peers->all[node].state == PEER_UNREACHABLE)
        timer_ensure(peers->redial, REDIAL_INTERVAL);
    if (peers->holders++ == 0)
        event_add(peers->beat, &peers->timing.beat);
}

void peers_release(struct peers *peers, uint32_t node)
{
    if (node == peers->node_table->self.node)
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

void peers_fail_if_silent(struct peers *peers, uint32_t node)
{
    const struct peer *peer = &peers->all[node];
    if (peer->holders && !peer->is_lost && peer->liveness.silent_beats > peers->timing.per_timeout / 2)
        lose(peers, node, SILENT_TOO_LONG);
}

void peers_monitor_next_beat(struct peers *peers, uint32_t node)
{
    peers->all[node].liveness.wanted = true;
}

bool peers_progress(struct peers *peers)
{
    const bool moved = peers->channels && control_channels_progress(peers->channels);
    report_events(peers);

    struct send_request *own = TAKE(peers->to_self), *request, *next;
    DL_FOREACH_SAFE(own, request, next) {
        receive(peers, peers->node_table->self.node, &request->packet);
        free(request);
    }
    return !moved && !peers->to_self && !peers->with_events &&
           (!peers->channels || control_channels_arm(peers->channels));
}

enum peer_state peers_state(const struct peers *peers, uint32_t node)
{
    return node == peers->node_table->self.node ? PEER_CONNECTED : peers->all[node].state;
}

bool peers_is_silent(const struct peers *peers, uint32_t node)
{
    const struct peer *peer = &peers->all[node];
    const enum peer_state state = peers_state(peers, node);
    return state == PEER_UNREACHABLE || peer->suspect ||
           (state == PEER_CONNECTING && clock_now() - peer->connecting_since > SUSPECT_AFTER);
}

bool peers_is_restarting(const struct peers *peers, uint32_t node)
{
    return peers->all[node].first_error && !peers->all[node].is_lost;
}

bool peers_has_other_node_table(const struct peers *peers, uint32_t node)
{
    return peers->all[node].state == PEER_CONNECTED &&
           peers->all[node].node_table != peers->node_table->version->digest;
}

const char *peers_error(const struct peers *peers, uint32_t node)
{
    return peers_state(peers, node) == PEER_UNREACHABLE ? peers->all[node].error : "";
}

void peers_free(struct peers *peers)
{
    if (!peers)
        return;

    struct send_request *request, *next;
    DL_FOREACH_SAFE(peers->to_self, request, next)
        free(request);
    control_channels_free(peers->channels);
    event_destroy(peers->beat);
    event_destroy(peers->redial);
    free(peers);
}
DEFINE_CLEANUP(struct peers *, peers_free)

int peers_new(const struct node_table *node_table, const struct devices *devices, struct event_base *base,
              const struct peers_owner *owner, bool expects_restarts, struct peers **out)
{
    CLEANUP(peers_free)
    struct peers *peers = calloc(1, sizeof(*peers) + node_table->capacity * sizeof(struct peer));
    if (!peers)
        return -ENOMEM;
    peers->node_table = node_table;
    peers->owner = *owner;
    peers->timing = beat_timing_of(node_table->config);
    peers->beat = event_new(base, -1, EV_PERSIST, on_beat, peers);
    peers->redial = evtimer_new(base, on_redial, peers);
    peers->expects_restarts = expects_restarts;
    /* They may have sent something to this daemon's predecessor. */
    for (uint32_t node = 0; expects_restarts && node < node_table_count(node_table); node++)
        peers->all[node].has_missed = true;
    if (!peers->beat || !peers->redial)
        return -ENOMEM;

    const struct control_channels_owner channels_owner = {peers,      on_received, on_connected,
                                                          on_cut_off, on_closed,   is_needed};
    const int r = node_table_is_cluster(node_table)
                      ? control_channels_new(node_table, devices, base, &channels_owner, &peers->channels)
                      : 0;
    if (r == 0)
        *out = TAKE(peers);
    return r;
}
