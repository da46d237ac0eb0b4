/* The simulation's network. It takes the place of the daemon's routes and transfers.
 *
 * As with UCX, a packet's data is read only when it leaves, some time after it was handed over, and the
 * sender is told then. Packets arrive later still, in any order. */
#include <utlist.h>

#include "proto/socket/channel.h"
#include "tests/resume/world.h"

#define PIECE_BYTES (96 * KIB)

/* The linker redirects the daemon's calls here. NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(route_open) __wrap_route_open;
__typeof__(route_close) __wrap_route_close;
__typeof__(transfer_send) __wrap_transfer_send;
__typeof__(traffic_cancel) __wrap_traffic_cancel;
/* NOLINTEND(bugprone-reserved-identifier) */

struct flight {
    struct flight *prev, *next;
    uint32_t from, to;
    uint64_t incarnation; /* of the daemon that it is for; 0 for any */
    Pb__Resume *message; /* or else it is a packet */
    struct packet_header header;
    struct transfer *transfer; /* until it has left */
    const uint8_t *source;
    size_t bytes;
    uint8_t *copy;
};

static struct flight *flights;
static uint64_t held_until[SIM_NODES_MAX][SIM_NODES_MAX];
/* Every route has this as its one link. No probe is ever needed on it. */
static struct link usable_link;

static struct flight *add_flight(struct flight wanted)
{
    struct flight *flight = malloc(sizeof(*flight));
    if (!flight)
        sim_fail("out of memory");
    *flight = wanted;
    DL_APPEND(flights, flight);
    return flight;
}

static void leave(struct flight *flight, bool carried)
{
    struct transfer *transfer = TAKE(flight->transfer);
    transfer->traffic->in_flight--;
    transfer->advanced(transfer, flight->bytes, carried);
}

static void drop(struct flight *flight)
{
    DL_DELETE(flights, flight);
    if (flight->transfer)
        leave(flight, false);
    message_free(flight->message);
    free(flight->copy);
    free(flight);
}

void network_send_control(uint32_t from, uint32_t to, const Pb__Resume *message)
{
    if (world.nodes[to].is_up)
        add_flight((struct flight){.from = from, .to = to, .message = message_copy(&message->base)});
}

int __wrap_route_open(struct route *route, UNUSED struct rails *rails, UNUSED uint32_t node,
                      UNUSED uint64_t incarnation, UNUSED const Pb__Worker *worker)
{
    *route = (struct route){.count = 1, .links = {&usable_link}};
    return 0;
}

void __wrap_route_close(struct route *route)
{
    *route = (struct route){0};
}

int __wrap_transfer_send(struct transfer *transfer, UNUSED struct rails *rails, const struct route *route,
                         const struct packet_header *header, struct local_buffer data, enum protocol protocol)
{
    const size_t bytes = data.bytes;
    const struct sim_node *node = &world.nodes[header->sender];
    const uint32_t to = (uint32_t)(CONTAINER_OF(route, struct group_peer, route) - node->runner->net.peers);
    size_t sent = 0;

    if (protocol != PROTOCOL_EAGER)
        sim_fail("the simulation has no rendezvous");
    do {
        const size_t piece = header->kind == PACKET_AGREEMENT ? bytes : MIN(bytes - sent, PIECE_BYTES);
        struct flight *flight = add_flight((struct flight){.from = node->index,
                                                           .to = to,
                                                           .incarnation = node->known[to],
                                                           .header = *header,
                                                           .transfer = transfer,
                                                           .source = data.at + sent,
                                                           .bytes = piece});
        flight->header.offset += (uint32_t)sent;
        transfer->traffic->in_flight++;
        sent += piece;
    } while (sent < bytes);
    return 0;
}

static bool reaches_its_daemon(const struct flight *flight)
{
    return world.nodes[flight->to].is_up && world.nodes[flight->to].incarnation == flight->incarnation;
}

/* A transfer to a daemon that is not there waits for a link, and only such a one can be cancelled. */
void __wrap_traffic_cancel(struct traffic *traffic, UNUSED struct rails *rails)
{
    struct flight *flight, *next;
    DL_FOREACH_SAFE(flights, flight, next) {
        if (flight->transfer && flight->transfer->traffic == traffic && !reaches_its_daemon(flight)) {
            TAKE(flight->transfer)->traffic->in_flight--;
            drop(flight);
        }
    }
}

static bool can_move(const struct flight *flight)
{
    if (world.steps < held_until[flight->from][flight->to])
        return false;
    if (!flight->message)
        return reaches_its_daemon(flight);

    for (const struct flight *earlier = flights; earlier != flight; earlier = earlier->next)
        if (earlier->message && earlier->from == flight->from && earlier->to == flight->to)
            return false;
    return true;
}

/* The receiver may crash, which does not return here. So the next delivery frees the flight. */
static void deliver(struct flight *flight)
{
    static struct flight last;

    DL_DELETE(flights, flight); /* NOLINT(clang-analyzer-core.NullDereference): it is in the list */
    message_free(last.message);
    free(last.copy);
    last = *flight;
    free(flight);
    if (last.message)
        node_take_control(&world.nodes[last.to], last.from, last.message);
    else
        node_take_packet(&world.nodes[last.to], last.from, &last.header,
                         &(struct packet){.payload = last.copy, .payload_bytes = last.bytes});
}

bool network_step(void)
{
    struct flight *chosen = NULL;
    uint64_t candidates = 0;

    for (struct flight *flight = flights; flight; flight = flight->next)
        if (can_move(flight) && sim_draw(&world.chance, ++candidates) == 0)
            chosen = flight;
    if (chosen && chosen->transfer) {
        if (!(chosen->copy = malloc(chosen->bytes + 1)))
            sim_fail("out of memory");
        memcpy(chosen->copy, chosen->source, chosen->bytes);
        leave(chosen, true);
    } else if (chosen) {
        deliver(chosen);
    }
    return chosen;
}

static void fail_route(struct sim_node *node, uint32_t peer)
{
    if (!node->runner || !node->runner->net.peers[peer].route.count || node->runner->net.route_failed)
        return;
    node->runner->net.route_failed = true;
    node->has_route_failure = true;
}

/* Some packets that have left still arrive, even much later. */
void network_reset(uint32_t a, uint32_t b, bool control)
{
    struct flight *flight, *next;

    if (!control) {
        fail_route(&world.nodes[a], b);
        fail_route(&world.nodes[b], a);
    }
    DL_FOREACH_SAFE(flights, flight, next) {
        const bool is_between =
            (flight->from == a && flight->to == b) || (flight->from == b && flight->to == a);
        if (is_between && control == !!flight->message &&
            (control || flight->transfer || sim_draw(&world.chance, 3)))
            drop(flight);
    }
}

/* The other nodes need not notice. */
void network_lose_daemon(uint32_t node)
{
    struct flight *flight, *next;

    DL_FOREACH_SAFE(flights, flight, next) {
        if (flight->from == node && (flight->transfer || flight->message || sim_draw(&world.chance, 2))) {
            flight->transfer = NULL;
            drop(flight);
        } else if (flight->to == node && !flight->transfer) {
            drop(flight);
        }
    }
    for (uint32_t other = 0; other < world.node_count; other++)
        if (other != node && sim_draw(&world.chance, 2))
            fail_route(&world.nodes[other], node);
}

void network_partition(uint32_t a, uint32_t b, uint64_t until)
{
    held_until[a][b] = held_until[b][a] = until;
}

void network_clear(void)
{
    while (flights) {
        flights->transfer = NULL;
        drop(flights);
    }
    memset(held_until, 0, sizeof(held_until));
}
