/* The service worker: notices between daemons, and which of them answer. */
#include "daemon/transport/peers.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/log.h"
#include "daemon/transport/links.h"
#include "daemon/transport/lookup.h"
#include "daemon/transport/pace.h"
#include "proto/socket/channel.h"

struct peer {
    struct peer *prev, *next; /* among those with news */
    struct peers *peers;
    struct link *link;
    struct lookup *lookup;
    struct parcel *unaddressed; /* until the first lookup is done */
    enum peer_state state;
    const char *error;
    unsigned watchers, silent_beats;
    bool was_lost, was_found; /* news that the owner has yet to hear */
};

struct peers {
    const struct roll *roll;
    struct peers_owner owner;
    struct event_base *base;
    struct links *links; /* NULL without a cluster */
    struct event *beat;
    struct pace pace;
    size_t watchers;
    struct parcel *to_self;
    struct peer *with_news;
    struct peer all[];
};

static void free_parcels(struct parcel *parcels)
{
    struct parcel *parcel, *next;
    DL_FOREACH_SAFE(parcels, parcel, next)
        free(parcel);
}

static void add_news(struct peers *peers, struct peer *peer, bool *news)
{
    if (!peer->was_lost && !peer->was_found)
        DL_APPEND(peers->with_news, peer);
    *news = true;
}

static void lose(struct peers *peers, uint32_t node, const char *why)
{
    struct peer *peer = &peers->all[node];
    if (peer->state != PEER_UNREACHABLE)
        log_info("node %s is unreachable: %s", roll_name(peers->roll, node), why);
    peer->state = PEER_UNREACHABLE;
    peer->error = why;
    add_news(peers, peer, &peer->was_lost);
}

static void on_failed(void *peers, struct link *link, const char *why)
{
    lose(peers, link->key.node, why);
}

/* It is dialled again at once if it is needed, or if a notice came for it while it was closing. */
static void on_closed(void *context, struct link *link)
{
    struct peer *peer = &((struct peers *)context)->all[link->key.node];
    if (peer->state == PEER_CONNECTED)
        peer->state = link->dialled ? PEER_CONNECTING : PEER_IDLE;
}

static bool is_needed(void *context, const struct link *link)
{
    return ((const struct peers *)context)->all[link->key.node].watchers > 0;
}

static void send_unaddressed(struct peer *peer)
{
    struct parcel *waiting = TAKE(peer->unaddressed), *parcel, *next;
    DL_FOREACH_SAFE(waiting, parcel, next)
        link_send(peer->link, parcel);
}

static void on_connected(void *context, struct link *link, bool same_roll)
{
    struct peers *peers = context;
    struct peer *peer = &peers->all[link->key.node];
    log_info("connected to node %s", roll_name(peers->roll, link->key.node));
    if (!same_roll)
        log_warning("node %s has another list of nodes in its colld.conf, so joins may not find one another",
                    roll_name(peers->roll, link->key.node));
    peer->state = PEER_CONNECTED;
    peer->silent_beats = 0;
    add_news(peers, peer, &peer->was_found);
    /* The node may have called first. */
    send_unaddressed(peer);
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
            peers->owner.lost(peers->owner.context, node, news.error);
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
    if (!notice)
        lose(peers, node, "a notice from it could not be read");
    else if (notice->kind_case == PB__NOTICE__KIND_PING)
        send_beat(peers, node, PB__NOTICE__KIND_PONG);
    else if (notice->kind_case != PB__NOTICE__KIND_PONG)
        peers->owner.received(peers->owner.context, node, &notice);
}

static void on_received(void *peers, struct link *link, const struct packet *packet)
{
    /* The loss of an old connection must not be taken for that of what comes over a new one. */
    const uint32_t node = link->key.node;
    tell_news(peers);
    receive(peers, node, packet);
}

static void on_looked_up(void *context, const struct address *address, const char *why)
{
    struct peer *peer = context;
    const bool awaited = !peer->link->address.port;

    if (address)
        peer->link->address = *address;
    lookup_free(TAKE(peer->lookup));
    if (peer->link->address.port && (awaited || peer->unaddressed)) {
        link_connect(peer->link);
        send_unaddressed(peer);
    } else if (awaited) {
        free_parcels(TAKE(peer->unaddressed));
        lose(peer->peers, (uint32_t)(peer - peer->peers->all), why);
    }
}

/* Has the link dialled, unless it is up. Each dial goes to the last known address, and looks the name up
 * again for the next. Says no if the node has been reported lost instead. */
static bool reach(struct peers *peers, uint32_t node)
{
    struct peer *peer = &peers->all[node];
    peer->peers = peers;
    if (peer->state == PEER_IDLE)
        peer->state = PEER_CONNECTING;
    if (!peer->link)
        peer->link = link_get(peers->links, (struct link_key){.node = node});

    int r = peer->link ? 0 : -ENOMEM;
    if (peer->link && !peer->link->up && !peer->link->dialled && !peer->lookup)
        r = lookup_new(peers->base, &peers->roll->config->nodes[node], on_looked_up, peer, &peer->lookup);
    if (r < 0)
        lose(peers, node, "this node is out of memory or descriptors");
    else if (peer->link->address.port)
        link_connect(peer->link);
    return r == 0;
}

void peers_send(struct peers *peers, uint32_t node, const Pb__Notice *notice)
{
    struct parcel *parcel = parcel_new(pb__notice__get_packed_size(notice));
    if (!parcel) {
        lose(peers, node, "this node is out of memory");
        return;
    }
    pb__notice__pack(notice, (uint8_t *)parcel->packet.payload);

    if (node == peers->roll->self.node) {
        DL_APPEND(peers->to_self, parcel);
        return;
    }
    struct peer *peer = &peers->all[node];
    if (!reach(peers, node))
        free(parcel);
    else if (peer->link->address.port && !peer->unaddressed)
        link_send(peer->link, parcel);
    else
        DL_APPEND(peer->unaddressed, parcel);
}

void peers_probe(struct peers *peers, uint32_t node)
{
    reach(peers, node);
}

static void on_beat(UNUSED int fd, UNUSED short what, void *context)
{
    struct peers *peers = context;

    for (uint32_t node = 0; node < roll_count(peers->roll); node++) {
        struct peer *peer = &peers->all[node];
        if (!peer->watchers || peer->state != PEER_CONNECTED)
            continue;
        if (++peer->silent_beats > peers->pace.per_timeout) {
            links_drop(peers->links, node);
            lose(peers, node, SILENT_TOO_LONG);
        } else if (peer->silent_beats % peers->pace.per_ping == 0) {
            send_beat(peers, node, PB__NOTICE__KIND_PING);
        }
    }
}

void peers_watch(struct peers *peers, uint32_t node)
{
    if (node == peers->roll->self.node)
        return;
    if (peers->all[node].watchers++ == 0)
        peers->all[node].silent_beats = 0;
    if (peers->watchers++ == 0)
        event_add(peers->beat, &peers->pace.beat);
}

void peers_unwatch(struct peers *peers, uint32_t node)
{
    if (node == peers->roll->self.node)
        return;
    peers->all[node].watchers--;
    if (--peers->watchers == 0)
        event_del(peers->beat);
}

bool peers_progress(struct peers *peers)
{
    const bool moved = peers->links && links_progress(peers->links);
    tell_news(peers);

    struct parcel *own = TAKE(peers->to_self), *parcel, *next;
    DL_FOREACH_SAFE(own, parcel, next) {
        receive(peers, peers->roll->self.node, &parcel->packet);
        free(parcel);
    }
    return !moved && !peers->to_self && !peers->with_news && (!peers->links || links_arm(peers->links));
}

enum peer_state peers_state(const struct peers *peers, uint32_t node)
{
    return node == peers->roll->self.node ? PEER_CONNECTED : peers->all[node].state;
}

const char *peers_error(const struct peers *peers, uint32_t node)
{
    return peers_state(peers, node) == PEER_UNREACHABLE ? peers->all[node].error : "";
}

void peers_free(struct peers *peers)
{
    if (!peers)
        return;

    free_parcels(peers->to_self);
    for (uint32_t node = 0; node < roll_count(peers->roll); node++) {
        lookup_free(peers->all[node].lookup);
        free_parcels(peers->all[node].unaddressed);
    }
    links_free(peers->links);
    if (peers->beat)
        event_free(peers->beat);
    free(peers);
}
DEFINE_CLEANUP(struct peers *, peers_free)

int peers_new(const struct roll *roll, const struct device *device, struct event_base *base,
              const struct peers_owner *owner, struct peers **out)
{
    CLEANUP(peers_free)
    struct peers *peers = calloc(1, sizeof(*peers) + roll_count(roll) * sizeof(struct peer));
    if (!peers)
        return -ENOMEM;
    peers->roll = roll;
    peers->owner = *owner;
    peers->base = base;
    peers->pace = pace_of(roll->config);
    peers->beat = event_new(base, -1, EV_PERSIST, on_beat, peers);
    if (!peers->beat)
        return -ENOMEM;

    if (roll_is_cluster(roll)) {
        const struct links_owner links_owner = {
            .any_incarnation = true,
            .context = peers,
            .received = on_received,
            .connected = on_connected,
            .failed = on_failed,
            .closed = on_closed,
            .needs = is_needed,
        };
        const struct address address = address_from_socket(&roll->self.address);
        const int r = links_new(roll, base, &(struct berth){0, device->ucx_names, address, address.port},
                                &links_owner, &peers->links);
        if (r < 0)
            return r;
    }
    *out = TAKE(peers);
    return 0;
}
