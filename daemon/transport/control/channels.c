/* The service links: one ordered way to each peer, over whichever device works. */
#include "daemon/transport/control/channels.h"

#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "daemon/transport/control/lookup.h"
#include "proto/base/clock.h"

#define SHORTAGE "this node is out of memory or descriptors"

struct way {
    struct control_channels *control_channels;
    struct link *links[CONTROL_CHANNELS_MAX]; /* held from their first use on */
    struct link *out, *in; /* that each direction has taken, or NULL */
    struct send_request *waiting; /* until there is an `out` */
    /* A dial that began while the network was down may fail after it is back. So its failure says nothing of
     * what was sent well after it began. */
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
    struct way ways[]; /* by node */
};

static uint32_t node_of(const struct way *way)
{
    return (uint32_t)(way - way->control_channels->ways);
}

static struct link *link_at(struct way *way, uint32_t control_channel)
{
    if (!way->links[control_channel])
        way->links[control_channel] =
            link_get(way->control_channels->each[control_channel], (struct link_key){.node = node_of(way)});
    return way->links[control_channel];
}

static void drop_waiting(struct way *way, const struct send_request *first_kept)
{
    while (way->waiting != first_kept) {
        struct send_request *send_request = way->waiting;
        DL_DELETE(way->waiting, send_request);
        send_request->done(send_request, false);
    }
    way->first_uncovered = NULL;
}

static void lose(struct way *way, const struct link *spared, const char *why)
{
    const struct control_channels *control_channels = way->control_channels;

    way->out = way->in = NULL;
    drop_waiting(way, NULL);
    for (uint32_t control_channel = 0; control_channel < control_channels->count; control_channel++)
        if (!spared || spared->links != control_channels->each[control_channel])
            links_drop(control_channels->each[control_channel], node_of(way));
    control_channels->owner.lost(control_channels->owner.context, node_of(way), why, NEVER);
}

static void fail_dial(struct way *way, const char *why)
{
    drop_waiting(way, way->first_uncovered);
    way->control_channels->owner.lost(way->control_channels->owner.context, node_of(way), why,
                                      way->dial_covers);
    if (way->waiting)
        control_channels_reach(way->control_channels, node_of(way));
}

static void take(struct way *way, struct link *link)
{
    struct send_request *waiting = TAKE(way->waiting), *send_request, *next;

    way->out = link;
    way->first_uncovered = NULL;
    DL_FOREACH_SAFE(waiting, send_request, next)
        link_send(link, send_request);
    way->control_channels->owner.connected(way->control_channels->owner.context, node_of(way),
                                           way->node_table);
}

static bool has_hope(const struct way *way)
{
    for (uint32_t control_channel = 0; control_channel < way->control_channels->count; control_channel++)
        if (way->links[control_channel] &&
            (way->links[control_channel]->up || way->links[control_channel]->dialled))
            return true;
    return false;
}

static void on_connected(void *context, struct link *link, uint64_t node_table)
{
    struct control_channels *control_channels = context;
    struct way *way = &control_channels->ways[link->key.node];

    for (uint32_t control_channel = 0; control_channel < control_channels->count; control_channel++)
        if (control_channels->each[control_channel] == link->links)
            link_at(way, control_channel);
    way->node_table = node_table;
    if (!way->out || way->out == link)
        take(way, link);
}

/* A peer leaves a link without a goodbye only when it has given this node up. */
static void on_received(void *context, struct link *link, const struct packet *packet)
{
    struct control_channels *control_channels = context;
    struct way *way = &control_channels->ways[link->key.node];

    if (way->in && way->in != link && !way->in->idle_close)
        lose(way, link, "it has connected anew");
    way->in = link;
    if (!way->out)
        take(way, link);
    control_channels->owner.received(control_channels->owner.context, link->key.node, packet);
}

static void on_failed(void *control_channels, struct link *link, const char *why)
{
    struct way *way = &((struct control_channels *)control_channels)->ways[link->key.node];
    if (link == way->out || link == way->in)
        lose(way, link, why);
    else if (!has_hope(way))
        fail_dial(way, why);
}

/* It is dialled again at once if it is needed, or if a send request came for it while it was closing. */
static void on_closed(void *context, struct link *link)
{
    struct control_channels *control_channels = context;
    struct way *way = &control_channels->ways[link->key.node];

    if (way->in == link)
        way->in = NULL;
    if (way->out != link)
        return;
    way->out = link->dialled ? link : NULL;
    control_channels->owner.closed(control_channels->owner.context, link->key.node, link->dialled);
}

static bool is_needed(void *context, const struct link *link)
{
    const struct control_channels *control_channels = context;
    return control_channels->ways[link->key.node].out == link &&
           control_channels->owner.needs(control_channels->owner.context, link->key.node);
}

static void note_new_dial(struct way *way)
{
    way->dial_began = clock_now();
    way->dial_covers =
        way->dial_began + MIN(way->control_channels->node_table->config->peer_timeout / 4, DIAL_COVERS_MAX);
    way->first_uncovered = NULL;
}

static void dial(struct way *way)
{
    if (!has_hope(way))
        note_new_dial(way);
    for (uint32_t control_channel = 0; control_channel < way->control_channels->count; control_channel++)
        if (way->links[control_channel] && way->links[control_channel]->address.port)
            link_connect(way->links[control_channel]);
}

static void on_looked_up(void *context, const struct address *address, const char *why)
{
    struct way *way = context;
    const bool awaited = !way->links[0]->address.port;

    if (address)
        way->links[0]->address = *address;
    lookup_free(TAKE(way->lookup));
    if (awaited && address)
        dial(way);
    else if (awaited && !has_hope(way))
        lose(way, NULL, why);
}

/* Each dial goes to the last known address, and looks the name up again for the next. */
void control_channels_reach(struct control_channels *control_channels, uint32_t node)
{
    struct way *way = &control_channels->ways[node];

    for (uint32_t control_channel = 0; control_channel < control_channels->count && !way->out;
         control_channel++)
        if (way->links[control_channel] && way->links[control_channel]->up)
            take(way, way->links[control_channel]);
    if (way->out)
        return;

    const struct link *first = link_at(way, 0);
    if (!first || (!first->dialled && !way->lookup &&
                   lookup_new(control_channels->base, node_table_get(control_channels->node_table, node),
                              on_looked_up, way, &way->lookup) < 0))
        return lose(way, NULL, SHORTAGE);
    dial(way);
}

void control_channels_redial(struct control_channels *control_channels, uint32_t node, int64_t age)
{
    struct way *way = &control_channels->ways[node];
    if (way->out || !has_hope(way) || clock_now() - way->dial_began < age)
        return;

    note_new_dial(way);
    for (uint32_t control_channel = 0; control_channel < control_channels->count; control_channel++)
        if (way->links[control_channel] && way->links[control_channel]->dialled)
            link_connect_afresh(way->links[control_channel]);
}

void control_channels_send(struct control_channels *control_channels, uint32_t node,
                           struct send_request *send_request)
{
    struct way *way = &control_channels->ways[node];
    if (way->out)
        return link_send(way->out, send_request);
    if (has_hope(way) && !way->first_uncovered && clock_now() > way->dial_covers)
        way->first_uncovered = send_request;
    DL_APPEND(way->waiting, send_request);
    control_channels_reach(control_channels, node);
}

void control_channels_shut(struct control_channels *control_channels, uint32_t node, const char *why)
{
    lose(&control_channels->ways[node], NULL, why);
}

const Pb__ControlChannels *control_channels_message(const struct control_channels *control_channels)
{
    return &control_channels->message;
}

void control_channels_learn(struct control_channels *control_channels, uint32_t node,
                            const Pb__ControlChannels *message)
{
    for (uint32_t control_channel = 1; control_channel < MIN(control_channels->count, message->n_addresses);
         control_channel++) {
        struct link *link = link_at(&control_channels->ways[node], control_channel);
        if (link)
            link->address = address_from_message(message->addresses[control_channel]);
    }
}

bool control_channels_progress(struct control_channels *control_channels)
{
    bool moved = false;
    for (uint32_t control_channel = 0; control_channel < control_channels->count; control_channel++)
        moved |= links_progress(control_channels->each[control_channel]);
    return moved;
}

bool control_channels_arm(struct control_channels *control_channels)
{
    for (uint32_t control_channel = 0; control_channel < control_channels->count; control_channel++)
        if (!links_arm(control_channels->each[control_channel]))
            return false;
    return true;
}

void control_channels_free(struct control_channels *control_channels)
{
    if (!control_channels)
        return;
    for (uint32_t node = 0; node < node_table_count(control_channels->node_table); node++) {
        lookup_free(control_channels->ways[node].lookup);
        drop_waiting(&control_channels->ways[node], NULL);
    }
    for (uint32_t control_channel = 0; control_channel < control_channels->count; control_channel++)
        links_free(control_channels->each[control_channel]);
    free(control_channels);
}
DEFINE_CLEANUP(struct control_channels *, control_channels_free)

/* By the interface alone, without its RDMA ports. */
static int add_control_channel(struct control_channels *control_channels, const struct device *device)
{
    const struct links_owner owner = {
        .any_incarnation = true,
        .context = control_channels,
        .received = on_received,
        .connected = on_connected,
        .failed = on_failed,
        .closed = on_closed,
        .needs = is_needed,
    };
    const uint32_t control_channel = control_channels->count;
    struct listen_config listen_config = {
        0, device->name, device->address,
        address_from_socket(&control_channels->node_table->self.address).port};
    listen_config.address.port = listen_config.last_port;

    const int r = links_new(control_channels->node_table, control_channels->base, &listen_config, &owner,
                            &control_channels->each[control_channel]);
    if (r < 0)
        return r;
    control_channels->addresses[control_channel] =
        address_to_message(links_address(control_channels->each[control_channel]));
    control_channels->address_list[control_channel] = &control_channels->addresses[control_channel];
    control_channels->message.n_addresses = ++control_channels->count;
    return 0;
}

int control_channels_new(const struct node_table *node_table, const struct devices *devices,
                         struct event_base *base, const struct control_channels_owner *owner,
                         struct control_channels **out)
{
    CLEANUP(control_channels_free)
    struct control_channels *control_channels =
        calloc(1, sizeof(*control_channels) + node_table->capacity * sizeof(struct way));
    if (!control_channels)
        return -ENOMEM;
    *control_channels = (struct control_channels){
        .node_table = node_table, .owner = *owner, .base = base, .message = PB__CONTROL_CHANNELS__INIT};
    control_channels->message.addresses = control_channels->address_list;
    for (uint32_t node = 0; node < node_table->capacity; node++)
        control_channels->ways[node].control_channels = control_channels;

    int r = add_control_channel(control_channels, &devices->own);
    for (uint32_t rail = 0; devices->count > 1 && rail < devices->count && r == 0; rail++)
        if (strcmp(devices->each[rail].address.host, devices->own.address.host) != 0)
            r = add_control_channel(control_channels, &devices->each[rail]);
    if (r == 0)
        *out = TAKE(control_channels);
    return r;
}
