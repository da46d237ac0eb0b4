/* Chooses the link that carries control messages to each peer. */
#include "daemon/transport/control/channels.h"

#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "daemon/transport/control/lookup.h"

#define SHORTAGE "this node is out of memory or descriptors"

struct peer_links {
    struct control_channels *channels;
    struct link *links[CONTROL_CHANNELS_MAX]; /* held from their first use on */
    struct link *out, *in; /* the link in use in each direction, or NULL */
    struct send_request *waiting; /* until there is an `out` */
    /* A dial that began while the network was down may fail after it is back. So its failure drops only
     * the messages sent up to `dial_covers`. Those from `first_uncovered` on get a new dial. */
    int64_t dial_began, dial_covers;
    struct send_request *first_uncovered;
    struct lookup *lookup;
    uint64_t node_table; /* its digest */
};

struct control_channels {
    const struct node_table *node_table;
    struct control_channels_owner owner;
    struct event_base *base;
    uint32_t count;
    struct links *each[CONTROL_CHANNELS_MAX];
    Pb__ControlChannels message;
    Pb__Address addresses[CONTROL_CHANNELS_MAX], *address_list[CONTROL_CHANNELS_MAX];
    struct peer_links peers[]; /* by node */
};

static uint32_t node_of(const struct peer_links *peer)
{
    return (uint32_t)(peer - peer->channels->peers);
}

static struct link *link_at(struct peer_links *peer, uint32_t channel)
{
    if (!peer->links[channel])
        peer->links[channel] =
            link_get(peer->channels->each[channel], (struct link_key){.node = node_of(peer)});
    return peer->links[channel];
}

static void drop_waiting(struct peer_links *peer, const struct send_request *first_kept)
{
    while (peer->waiting != first_kept) {
        struct send_request *request = peer->waiting;
        DL_DELETE(peer->waiting, request);
        request->done(request, false);
    }
    peer->first_uncovered = NULL;
}

static void lose_peer(struct peer_links *peer, const struct link *except, const char *why)
{
    const struct control_channels *channels = peer->channels;

    peer->out = peer->in = NULL;
    drop_waiting(peer, NULL);
    for (uint32_t channel = 0; channel < channels->count; channel++)
        if (!except || except->links != channels->each[channel])
            links_drop(channels->each[channel], node_of(peer));
    channels->owner.lost(channels->owner.context, node_of(peer), why, NEVER);
}

static void fail_dial(struct peer_links *peer, const char *why)
{
    drop_waiting(peer, peer->first_uncovered);
    peer->channels->owner.lost(peer->channels->owner.context, node_of(peer), why, peer->dial_covers);
    if (peer->waiting)
        control_channels_reach(peer->channels, node_of(peer));
}

static void use_link(struct peer_links *peer, struct link *link)
{
    struct send_request *waiting = TAKE(peer->waiting), *request, *next;

    peer->out = link;
    peer->first_uncovered = NULL;
    DL_FOREACH_SAFE(waiting, request, next)
        link_send(link, request);
    peer->channels->owner.connected(peer->channels->owner.context, node_of(peer), peer->node_table);
}

static bool is_up_or_dialling(const struct peer_links *peer)
{
    for (uint32_t channel = 0; channel < peer->channels->count; channel++)
        if (peer->links[channel] && (peer->links[channel]->up || peer->links[channel]->dialled))
            return true;
    return false;
}

static void on_connected(void *context, struct link *link, uint64_t node_table)
{
    struct control_channels *channels = context;
    struct peer_links *peer = &channels->peers[link->key.node];

    for (uint32_t channel = 0; channel < channels->count; channel++)
        if (channels->each[channel] == link->links)
            link_at(peer, channel);
    peer->node_table = node_table;
    if (!peer->out || peer->out == link)
        use_link(peer, link);
}

/* A peer switches links without an idle close only if it has declared this node lost. */
static void on_received(void *context, struct link *link, const struct packet *packet)
{
    struct control_channels *channels = context;
    struct peer_links *peer = &channels->peers[link->key.node];

    if (peer->in && peer->in != link && !peer->in->idle_close)
        lose_peer(peer, link, "it has given up on the old connection");
    peer->in = link;
    if (!peer->out)
        use_link(peer, link);
    channels->owner.received(channels->owner.context, link->key.node, packet);
}

static void on_failed(void *channels, struct link *link, const char *why)
{
    struct peer_links *peer = &((struct control_channels *)channels)->peers[link->key.node];
    if (link == peer->out || link == peer->in)
        lose_peer(peer, link, why);
    else if (!is_up_or_dialling(peer))
        fail_dial(peer, why);
}

/* The link is already being dialled again if it is needed, or if a message was queued while it closed. */
static void on_closed(void *context, struct link *link)
{
    struct control_channels *channels = context;
    struct peer_links *peer = &channels->peers[link->key.node];

    if (peer->in == link)
        peer->in = NULL;
    if (peer->out != link)
        return;
    peer->out = link->dialled ? link : NULL;
    channels->owner.closed(channels->owner.context, link->key.node, link->dialled);
}

static bool is_needed(void *context, const struct link *link)
{
    const struct control_channels *channels = context;
    return channels->peers[link->key.node].out == link &&
           channels->owner.needs(channels->owner.context, link->key.node);
}

static void note_new_dial(struct peer_links *peer)
{
    peer->dial_began = clock_now();
    peer->dial_covers =
        peer->dial_began + MIN(peer->channels->node_table->config->peer_timeout / 4, DIAL_COVERS_MAX);
    peer->first_uncovered = NULL;
}

static void dial(struct peer_links *peer)
{
    if (!is_up_or_dialling(peer))
        note_new_dial(peer);
    for (uint32_t channel = 0; channel < peer->channels->count; channel++)
        if (peer->links[channel] && peer->links[channel]->address.port)
            link_connect(peer->links[channel]);
}

static void on_looked_up(void *context, const struct address *address, const char *why)
{
    struct peer_links *peer = context;
    const bool awaited = !peer->links[0]->address.port;

    if (address)
        peer->links[0]->address = *address;
    lookup_free(TAKE(peer->lookup));
    if (awaited && address)
        dial(peer);
    else if (awaited && !is_up_or_dialling(peer))
        lose_peer(peer, NULL, why);
}

/* Each dial goes to the last known address, and looks the name up again for the next. */
void control_channels_reach(struct control_channels *channels, uint32_t node)
{
    struct peer_links *peer = &channels->peers[node];

    for (uint32_t channel = 0; channel < channels->count && !peer->out; channel++)
        if (peer->links[channel] && peer->links[channel]->up)
            use_link(peer, peer->links[channel]);
    if (peer->out)
        return;

    const struct link *first = link_at(peer, 0);
    if (!first || (!first->dialled && !peer->lookup &&
                   lookup_new(channels->base, node_table_get(channels->node_table, node), on_looked_up, peer,
                              &peer->lookup) < 0))
        return lose_peer(peer, NULL, SHORTAGE);
    dial(peer);
}

void control_channels_redial(struct control_channels *channels, uint32_t node, int64_t age)
{
    struct peer_links *peer = &channels->peers[node];
    if (peer->out || !is_up_or_dialling(peer) || clock_now() - peer->dial_began < age)
        return;

    note_new_dial(peer);
    for (uint32_t channel = 0; channel < channels->count; channel++)
        if (peer->links[channel] && peer->links[channel]->dialled)
            link_connect_afresh(peer->links[channel]);
}

void control_channels_send(struct control_channels *channels, uint32_t node, struct send_request *request)
{
    struct peer_links *peer = &channels->peers[node];
    if (peer->out)
        return link_send(peer->out, request);
    if (is_up_or_dialling(peer) && !peer->first_uncovered && clock_now() > peer->dial_covers)
        peer->first_uncovered = request;
    DL_APPEND(peer->waiting, request);
    control_channels_reach(channels, node);
}

void control_channels_shut(struct control_channels *channels, uint32_t node, const char *why)
{
    lose_peer(&channels->peers[node], NULL, why);
}

const Pb__ControlChannels *control_channels_message(const struct control_channels *channels)
{
    return &channels->message;
}

void control_channels_learn(struct control_channels *channels, uint32_t node,
                            const Pb__ControlChannels *message)
{
    for (uint32_t channel = 1; channel < MIN(channels->count, message->n_addresses); channel++) {
        struct link *link = link_at(&channels->peers[node], channel);
        if (link)
            link->address = address_from_message(message->addresses[channel]);
    }
}

bool control_channels_progress(struct control_channels *channels)
{
    bool moved = false;
    for (uint32_t channel = 0; channel < channels->count; channel++)
        moved |= links_progress(channels->each[channel]);
    return moved;
}

bool control_channels_arm(struct control_channels *channels)
{
    for (uint32_t channel = 0; channel < channels->count; channel++)
        if (!links_arm(channels->each[channel]))
            return false;
    return true;
}

void control_channels_free(struct control_channels *channels)
{
    if (!channels)
        return;
    for (uint32_t node = 0; node < node_table_count(channels->node_table); node++) {
        lookup_free(channels->peers[node].lookup);
        drop_waiting(&channels->peers[node], NULL);
    }
    for (uint32_t channel = 0; channel < channels->count; channel++)
        links_free(channels->each[channel]);
    free(channels);
}
DEFINE_CLEANUP(struct control_channels *, control_channels_free)

static int add_control_channel(struct control_channels *channels, const struct device *device)
{
    const struct links_owner owner = {
        .any_incarnation = true,
        .context = channels,
        .received = on_received,
        .connected = on_connected,
        .failed = on_failed,
        .closed = on_closed,
        .needs = is_needed,
    };
    const uint32_t channel = channels->count;
    struct listen_config config = {.device.interface = device->name, .address = device->address};
    config.address.port = config.last_port = address_from_socket(&channels->node_table->self.address).port;

    const int r = links_new(channels->node_table, channels->base, &config, &owner, &channels->each[channel]);
    if (r < 0)
        return r;
    channels->addresses[channel] = address_to_message(links_address(channels->each[channel]));
    channels->address_list[channel] = &channels->addresses[channel];
    channels->message.n_addresses = ++channels->count;
    return 0;
}

int control_channels_new(const struct node_table *node_table, const struct devices *devices,
                         struct event_base *base, const struct control_channels_owner *owner,
                         struct control_channels **out)
{
    CLEANUP(control_channels_free)
    struct control_channels *channels =
        calloc(1, sizeof(*channels) + node_table->capacity * sizeof(struct peer_links));
    if (!channels)
        return -ENOMEM;
    *channels = (struct control_channels){
        .node_table = node_table, .owner = *owner, .base = base, .message = PB__CONTROL_CHANNELS__INIT};
    channels->message.addresses = channels->address_list;
    for (uint32_t node = 0; node < node_table->capacity; node++)
        channels->peers[node].channels = channels;

    int r = add_control_channel(channels, &devices->own);
    for (uint32_t rail = 0; devices->count > 1 && rail < devices->count && r == 0; rail++)
        if (strcmp(devices->each[rail].address.host, devices->own.address.host) != 0)
            r = add_control_channel(channels, &devices->each[rail]);
    if (r == 0)
        *out = TAKE(channels);
    return r;
}
