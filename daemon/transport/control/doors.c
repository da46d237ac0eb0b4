/* The service links: one ordered way to each peer, over whichever device works. */
#include "daemon/transport/control/doors.h"

#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "daemon/transport/control/lookup.h"
#include "proto/base/clock.h"

#define SHORTAGE "this node is out of memory or descriptors"

struct way {
    struct doors *doors;
    struct link *links[DOORS_MAX]; /* held from their first use on */
    struct link *out, *in; /* that each direction has taken, or NULL */
    struct parcel *waiting; /* until there is an `out` */
    /* A dial that began while the network was down may fail after it is back. So its failure says nothing of
     * what was sent well after it began. */
    int64_t dial_began, dial_covers;
    struct parcel *first_uncovered;
    struct lookup *lookup;
    uint64_t roll; /* its digest */
};

struct doors {
    const struct roll *roll;
    struct doors_owner owner;
    struct event_base *base;
    uint32_t count;
    struct links *each[DOORS_MAX];
    Pb__Doors message;
    Pb__Address addresses[DOORS_MAX], *address_list[DOORS_MAX];
    struct way ways[]; /* by node */
};

static uint32_t node_of(const struct way *way)
{
    return (uint32_t)(way - way->doors->ways);
}

static struct link *link_at(struct way *way, uint32_t door)
{
    if (!way->links[door])
        way->links[door] = link_get(way->doors->each[door], (struct link_key){.node = node_of(way)});
    return way->links[door];
}

static void drop_waiting(struct way *way, const struct parcel *first_kept)
{
    while (way->waiting != first_kept) {
        struct parcel *parcel = way->waiting;
        DL_DELETE(way->waiting, parcel);
        parcel->done(parcel, false);
    }
    way->first_uncovered = NULL;
}

static void lose(struct way *way, const struct link *spared, const char *why)
{
    const struct doors *doors = way->doors;

    way->out = way->in = NULL;
    drop_waiting(way, NULL);
    for (uint32_t door = 0; door < doors->count; door++)
        if (!spared || spared->links != doors->each[door])
            links_drop(doors->each[door], node_of(way));
    doors->owner.lost(doors->owner.context, node_of(way), why, NEVER);
}

static void fail_dial(struct way *way, const char *why)
{
    drop_waiting(way, way->first_uncovered);
    way->doors->owner.lost(way->doors->owner.context, node_of(way), why, way->dial_covers);
    if (way->waiting)
        doors_reach(way->doors, node_of(way));
}

static void take(struct way *way, struct link *link)
{
    struct parcel *waiting = TAKE(way->waiting), *parcel, *next;

    way->out = link;
    way->first_uncovered = NULL;
    DL_FOREACH_SAFE(waiting, parcel, next)
        link_send(link, parcel);
    way->doors->owner.connected(way->doors->owner.context, node_of(way), way->roll);
}

static bool has_hope(const struct way *way)
{
    for (uint32_t door = 0; door < way->doors->count; door++)
        if (way->links[door] && (way->links[door]->up || way->links[door]->dialled))
            return true;
    return false;
}

static void on_connected(void *context, struct link *link, uint64_t roll)
{
    struct doors *doors = context;
    struct way *way = &doors->ways[link->key.node];

    for (uint32_t door = 0; door < doors->count; door++)
        if (doors->each[door] == link->links)
            link_at(way, door);
    way->roll = roll;
    if (!way->out || way->out == link)
        take(way, link);
}

/* A peer leaves a link without a goodbye only when it has given this node up. */
static void on_received(void *context, struct link *link, const struct packet *packet)
{
    struct doors *doors = context;
    struct way *way = &doors->ways[link->key.node];

    if (way->in && way->in != link && !way->in->parting)
        lose(way, link, "it has connected anew");
    way->in = link;
    if (!way->out)
        take(way, link);
    doors->owner.received(doors->owner.context, link->key.node, packet);
}

static void on_failed(void *doors, struct link *link, const char *why)
{
    struct way *way = &((struct doors *)doors)->ways[link->key.node];
    if (link == way->out || link == way->in)
        lose(way, link, why);
    else if (!has_hope(way))
        fail_dial(way, why);
}

/* It is dialled again at once if it is needed, or if a parcel came for it while it was closing. */
static void on_closed(void *context, struct link *link)
{
    struct doors *doors = context;
    struct way *way = &doors->ways[link->key.node];

    if (way->in == link)
        way->in = NULL;
    if (way->out != link)
        return;
    way->out = link->dialled ? link : NULL;
    doors->owner.closed(doors->owner.context, link->key.node, link->dialled);
}

static bool is_needed(void *context, const struct link *link)
{
    const struct doors *doors = context;
    return doors->ways[link->key.node].out == link &&
           doors->owner.needs(doors->owner.context, link->key.node);
}

static void note_new_dial(struct way *way)
{
    way->dial_began = clock_now();
    way->dial_covers = way->dial_began + MIN(way->doors->roll->config->peer_timeout / 4, DIAL_COVERS_MAX);
    way->first_uncovered = NULL;
}

static void dial(struct way *way)
{
    if (!has_hope(way))
        note_new_dial(way);
    for (uint32_t door = 0; door < way->doors->count; door++)
        if (way->links[door] && way->links[door]->address.port)
            link_connect(way->links[door]);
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
void doors_reach(struct doors *doors, uint32_t node)
{
    struct way *way = &doors->ways[node];

    for (uint32_t door = 0; door < doors->count && !way->out; door++)
        if (way->links[door] && way->links[door]->up)
            take(way, way->links[door]);
    if (way->out)
        return;

    const struct link *first = link_at(way, 0);
    if (!first ||
        (!first->dialled && !way->lookup &&
         lookup_new(doors->base, roll_node(doors->roll, node), on_looked_up, way, &way->lookup) < 0))
        return lose(way, NULL, SHORTAGE);
    dial(way);
}

void doors_redial(struct doors *doors, uint32_t node, int64_t age)
{
    struct way *way = &doors->ways[node];
    if (way->out || !has_hope(way) || clock_now() - way->dial_began < age)
        return;

    note_new_dial(way);
    for (uint32_t door = 0; door < doors->count; door++)
        if (way->links[door] && way->links[door]->dialled)
            link_connect_afresh(way->links[door]);
}

void doors_send(struct doors *doors, uint32_t node, struct parcel *parcel)
{
    struct way *way = &doors->ways[node];
    if (way->out)
        return link_send(way->out, parcel);
    if (has_hope(way) && !way->first_uncovered && clock_now() > way->dial_covers)
        way->first_uncovered = parcel;
    DL_APPEND(way->waiting, parcel);
    doors_reach(doors, node);
}

void doors_shut(struct doors *doors, uint32_t node, const char *why)
{
    lose(&doors->ways[node], NULL, why);
}

const Pb__Doors *doors_message(const struct doors *doors)
{
    return &doors->message;
}

void doors_learn(struct doors *doors, uint32_t node, const Pb__Doors *message)
{
    for (uint32_t door = 1; door < MIN(doors->count, message->n_addresses); door++) {
        struct link *link = link_at(&doors->ways[node], door);
        if (link)
            link->address = address_from_message(message->addresses[door]);
    }
}

bool doors_progress(struct doors *doors)
{
    bool moved = false;
    for (uint32_t door = 0; door < doors->count; door++)
        moved |= links_progress(doors->each[door]);
    return moved;
}

bool doors_arm(struct doors *doors)
{
    for (uint32_t door = 0; door < doors->count; door++)
        if (!links_arm(doors->each[door]))
            return false;
    return true;
}

void doors_free(struct doors *doors)
{
    if (!doors)
        return;
    for (uint32_t node = 0; node < roll_count(doors->roll); node++) {
        lookup_free(doors->ways[node].lookup);
        drop_waiting(&doors->ways[node], NULL);
    }
    for (uint32_t door = 0; door < doors->count; door++)
        links_free(doors->each[door]);
    free(doors);
}
DEFINE_CLEANUP(struct doors *, doors_free)

/* By the interface alone, without its RDMA ports. */
static int add_door(struct doors *doors, const struct device *device)
{
    const struct links_owner owner = {
        .any_incarnation = true,
        .context = doors,
        .received = on_received,
        .connected = on_connected,
        .failed = on_failed,
        .closed = on_closed,
        .needs = is_needed,
    };
    const uint32_t door = doors->count;
    struct berth berth = {0, device->name, device->address,
                          address_from_socket(&doors->roll->self.address).port};
    berth.address.port = berth.last_port;

    const int r = links_new(doors->roll, doors->base, &berth, &owner, &doors->each[door]);
    if (r < 0)
        return r;
    doors->addresses[door] = address_to_message(links_address(doors->each[door]));
    doors->address_list[door] = &doors->addresses[door];
    doors->message.n_addresses = ++doors->count;
    return 0;
}

int doors_new(const struct roll *roll, const struct devices *devices, struct event_base *base,
              const struct doors_owner *owner, struct doors **out)
{
    CLEANUP(doors_free)
    struct doors *doors = calloc(1, sizeof(*doors) + roll->capacity * sizeof(struct way));
    if (!doors)
        return -ENOMEM;
    *doors = (struct doors){.roll = roll, .owner = *owner, .base = base, .message = PB__DOORS__INIT};
    doors->message.addresses = doors->address_list;
    for (uint32_t node = 0; node < roll->capacity; node++)
        doors->ways[node].doors = doors;

    int r = add_door(doors, &devices->own);
    for (uint32_t rail = 0; devices->count > 1 && rail < devices->count && r == 0; rail++)
        if (strcmp(devices->each[rail].address.host, devices->own.address.host) != 0)
            r = add_door(doors, &devices->each[rail]);
    if (r == 0)
        *out = TAKE(doors);
    return r;
}
