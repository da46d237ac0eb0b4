/* Splits transfers into chunks, and stripes them over rails. */
#include "daemon/transport/links/transfer.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/transport/links/rails_state.h"

/* A rendezvous or one-sided chunk gets no acknowledgement. Its mark in the in-flight list is the chunk's
 * address with this bit set. */
#define MARK_OF_CHUNK ((uint64_t)1 << 63)

/* For less than about this, UCX would have the sender write, with a key to the receiver's memory. */
#define RDMA_READ_BYTES_MIN 256

/* A transfer that has not all been sent yet. */
struct pending_transfer {
    struct pending_transfer *prev, *next;
    struct transfer *transfer;
    const struct route *route;
    enum send_mode send_mode;
    uint8_t *data;
    size_t bytes;
    struct memory *memory;
    bool needs_rdma; /* for its rendezvous */
    size_t sent;
    const struct remote_buffer *remote_buffer; /* for a put or get */
    struct packet_header header; /* for any other */
    struct traffic *traffic; /* while queued; `transfer` may be freed as its last chunk is sent */
};

/* One packet of a transfer. */
struct chunk {
    struct chunk *next; /* while spare */
    struct rails *rails;
    struct transfer *transfer;
    struct link *acking_link; /* the link, if completion needs the peer and so serves as an acknowledgement */
    bool measured;
    bool is_fetch; /* it holds that link, since the group may have no route to the sender yet */
    struct packet_header header;
    struct send_request request;
};

static uint64_t mark_of(const struct chunk *chunk)
{
    return (uintptr_t)chunk | MARK_OF_CHUNK;
}

static void on_chunk_done(struct send_request *request, bool carried)
{
    struct chunk *chunk = CONTAINER_OF(request, struct chunk, request);
    struct transfer *transfer = chunk->transfer;

    if (chunk->acking_link && carried)
        chunk->acking_link->probe.liveness.silent_beats = 0;
    /* A fetch that fails takes its link down, which forgets the count. */
    if (chunk->acking_link && carried && chunk->is_fetch && request->memory &&
        chunk->acking_link->probe.fetches)
        chunk->acking_link->probe.fetches--;
    if (chunk->acking_link && carried && chunk->measured) {
        estimator_deliver(&chunk->acking_link->estimator, request->packet.payload_bytes, clock_now());
        inflight_ack(&chunk->acking_link->inflight, mark_of(chunk), mark_of(chunk));
    }
    if (chunk->is_fetch)
        link_put(chunk->acking_link);
    LL_PREPEND(chunk->rails->spare, chunk);
    transfer->traffic->in_flight--;
    transfer->advanced(transfer, request->packet.payload_bytes, carried);
}

static struct chunk *chunk_new(struct rails *rails, struct transfer *transfer, const void *data, size_t bytes)
{
    struct chunk *chunk = rails->spare;
    if (chunk)
        LL_DELETE(rails->spare, chunk);
    else if (!(chunk = malloc(sizeof(*chunk))))
        return NULL;

    *chunk = (struct chunk){
        .rails = rails,
        .transfer = transfer,
        .request = {.packet = {&chunk->header, data, sizeof(chunk->header), bytes, NULL},
                    .done = on_chunk_done},
    };
    transfer->traffic->in_flight++;
    return chunk;
}

/* Returns NULL unless the link's adapter can reach the buffer itself. TCP needs no registration. */
static const struct registration *register_for_rdma(const struct link *link, struct local_buffer buffer)
{
    return rail_is_rdma(link->rail) && buffer.bytes >= RDMA_READ_BYTES_MIN &&
                   buffer.bytes <= RMA_CHUNK_BYTES_MAX
               ? memory_register(buffer.memory, link, buffer.at)
               : NULL;
}

/* Chooses how the chunk travels on this link, and shortens it to what that allows. */
static void choose_mode(struct send_request *request, const struct pending_transfer *pending,
                        const struct link *link)
{
    size_t *bytes = &request->packet.payload_bytes;

    request->send_mode = pending->send_mode;
    if (request->send_mode != SEND_MODE_EAGER) {
        *bytes = MIN(*bytes, RMA_CHUNK_BYTES_MAX);
        request->memory = register_for_rdma(
            link, (struct local_buffer){pending->data + pending->sent, *bytes, pending->memory});
    }
    if (request->send_mode == SEND_MODE_RENDEZVOUS && !request->memory &&
        (rail_is_rdma(link->rail) || pending->needs_rdma))
        request->send_mode = SEND_MODE_EAGER;
    if (request->send_mode == SEND_MODE_EAGER)
        *bytes = MIN(*bytes, PACKET_BYTES);
}

static void address_chunk(struct chunk *chunk, const struct pending_transfer *pending, struct link *link)
{
    struct send_request *request = &chunk->request;

    chunk->header = pending->header;
    chunk->header.offset += (uint32_t)pending->sent;
    chunk->acking_link = request->send_mode == SEND_MODE_EAGER ? NULL : link;
    link->probe.has_carried |= pending->route->count > 1;
    if (pending->remote_buffer) {
        request->packet.header = pending->remote_buffer->key;
        request->remote_address = pending->remote_buffer->address + pending->sent;
    } else if (pending->header.kind == PACKET_KEY) {
        const struct registration *exposed = memory_register(pending->memory, link, pending->data);
        request->packet.payload = exposed->key;
        request->packet.payload_bytes = exposed->key_bytes;
    }
}

static bool is_shared(const struct pending_transfer *pending)
{
    return pending->bytes >= MEASURED_BYTES_MIN && share_is_contended(pending->transfer->traffic->share);
}

static bool is_measured(const struct pending_transfer *pending)
{
    return is_shared(pending) || (pending->route->is_striped && pending->bytes >= MEASURED_BYTES_MIN);
}

/* Without memory for the entry, the chunk goes uncounted. */
static void count_chunk(struct chunk *chunk, const struct pending_transfer *pending, struct link *link)
{
    const size_t bytes = chunk->request.packet.payload_bytes;
    const bool by_ack = chunk->request.send_mode == SEND_MODE_EAGER;

    chunk->header.measured = by_ack;
    chunk->measured = true;
    link->estimator.asked += by_ack ? bytes : 0;
    estimator_send(&link->estimator, bytes, clock_now());
    if (is_shared(pending))
        inflight_add(&link->inflight, pending->transfer->traffic->share, bytes,
                     by_ack ? link->estimator.asked : mark_of(chunk));
}

/* Sends `bytes` on one link, as one or more chunks. Zero bytes make one empty chunk. */
static int send_over(struct rails *rails, struct pending_transfer *pending, struct link *link, size_t bytes)
{
    const bool measured = is_measured(pending);

    do {
        struct chunk *chunk = chunk_new(rails, pending->transfer, pending->data + pending->sent, bytes);
        if (!chunk)
            return -ENOMEM;

        choose_mode(&chunk->request, pending, link);
        const size_t length = chunk->request.packet.payload_bytes;
        address_chunk(chunk, pending, link);
        if (measured)
            count_chunk(chunk, pending, link);
        pending->sent += length;
        bytes -= length;
        link->estimator.sent += length;
        link_send(link, &chunk->request);
    } while (bytes);
    rails_note_traffic(rails);
    return 0;
}

/* The links that a pending transfer can use now. They are all of one kind. */
struct usable_rails {
    uint32_t count;
    struct link *links[DEVICES_MAX];
    const struct estimator *estimators[DEVICES_MAX];
};

static bool can_use(const struct pending_transfer *pending, uint32_t index)
{
    const struct link *link = pending->route->links[index];

    if (!route_may_use(pending->route, index))
        return false;
    if (pending->remote_buffer)
        return pending->remote_buffer->rail == link->rail;
    return pending->header.kind != PACKET_KEY || memory_register(pending->memory, link, pending->data);
}

static void add_usable_rails(const struct pending_transfer *pending, bool rdma, struct usable_rails *usable)
{
    for (uint32_t index = 0; index < pending->route->count; index++) {
        struct link *link = pending->route->links[index];
        if (rail_is_rdma(link->rail) == rdma && can_use(pending, index)) {
            usable->estimators[usable->count] = &link->estimator;
            usable->links[usable->count++] = link;
        }
    }
}

static void find_usable_rails(const struct pending_transfer *pending, struct usable_rails *usable)
{
    usable->count = 0;
    add_usable_rails(pending, true, usable);
    if (!usable->count)
        add_usable_rails(pending, false, usable);
}

/* Rounds a part of the transfer up to where it may be split, but not past `most`. */
static size_t round_part(const struct pending_transfer *pending, size_t bytes, size_t most)
{
    return MIN(roundup(bytes, pending->header.kind == PACKET_AGREEMENT ? PACKET_BYTES : SPLIT_UNIT), most);
}

static int stripe(struct rails *rails, struct pending_transfer *pending, const struct usable_rails *usable,
                  size_t bytes)
{
    if (usable->count == 1)
        return send_over(rails, pending, usable->links[0], bytes);

    size_t shares[DEVICES_MAX];
    const size_t end = pending->sent + bytes;
    const bool whole = pending->header.kind == PACKET_AGREEMENT;
    int r = 0;

    estimators_stripe(usable->estimators, usable->count, whole || !bytes ? 1 : bytes, shares);
    for (uint32_t i = 0; i < usable->count && r == 0; i++)
        if (shares[i] && (pending->sent < end || !bytes))
            r = send_over(rails, pending, usable->links[i],
                          round_part(pending, shares[i], end - pending->sent));
    return r;
}

static size_t bytes_allowed(const struct pending_transfer *pending, const struct usable_rails *usable)
{
    struct share *share = pending->transfer->traffic->share;
    bool first_to_peer = true;

    if (!is_measured(pending))
        return pending->bytes - pending->sent;
    if (!is_shared(pending))
        return estimators_allow(usable->estimators, usable->count, pending->bytes - pending->sent);
    for (uint32_t rail = 0; rail < pending->route->count; rail++)
        first_to_peer &= !inflight_has(pending->route->links[rail]->inflight, share);
    return share_allow(share, pending->bytes - pending->sent, first_to_peer);
}

/* It takes a second to tell that an RDMA link has failed. A shorter job must not leave it shown as in use. */
static void note_bypassed(const struct rails *rails, const struct route *route)
{
    for (uint32_t index = 0; index < route->count; index++) {
        struct link *link = route->links[index];
        if (rail_is_rdma(link->rail) && link->up && !link->is_bypassed && !route_may_use(route, index)) {
            link->is_bypassed = true;
            rails_report(rails, link, false);
        }
    }
}

/* Returns -EAGAIN if the rest must wait. */
static int advance(struct rails *rails, struct pending_transfer *pending)
{
    struct usable_rails usable;
    int r;

    find_usable_rails(pending, &usable);
    if (rails->message.n_rdma_rails && usable.count && !rail_is_rdma(usable.links[0]->rail))
        note_bypassed(rails, pending->route);
    do {
        const size_t allowed =
            round_part(pending, bytes_allowed(pending, &usable), pending->bytes - pending->sent);
        r = !usable.count || (pending->bytes && !allowed) ? -EAGAIN
                                                          : stripe(rails, pending, &usable, allowed);
    } while (r == 0 && pending->sent < pending->bytes);
    return r;
}

/* Sends what it can and queues the rest. A measured transfer goes behind those already queued. */
static int start(struct rails *rails, struct pending_transfer *pending)
{
    const bool queues = rails->waiting && is_measured(pending);
    const int r = queues ? -EAGAIN : advance(rails, pending);
    if (r != -EAGAIN)
        return r;

    struct pending_transfer *kept = malloc(sizeof(*kept));
    if (!kept)
        return -ENOMEM;
    *kept = *pending;
    kept->traffic = kept->transfer->traffic;
    kept->traffic->in_flight++;
    DL_APPEND(rails->waiting, kept);
    return 0;
}

static void pending_free(struct rails *rails, struct pending_transfer *pending)
{
    pending->traffic->in_flight--;
    DL_DELETE(rails->waiting, pending);
    free(pending);
}

/* A transfer that runs out of memory stays queued. It is retried at the next heartbeat at the latest. */
void transfers_resume(struct rails *rails)
{
    struct pending_transfer *pending, *next;
    DL_FOREACH_SAFE(rails->waiting, pending, next)
        if (advance(rails, pending) == 0)
            pending_free(rails, pending);
}

void traffic_cancel(struct traffic *traffic, struct rails *rails)
{
    struct pending_transfer *pending, *next;
    DL_FOREACH_SAFE(rails->waiting, pending, next)
        if (pending->traffic == traffic)
            pending_free(rails, pending);
}

int transfer_send(struct transfer *transfer, struct rails *rails, const struct route *route,
                  const struct packet_header *header, struct local_buffer data, enum protocol protocol)
{
    const enum send_mode send_mode =
        protocol != PROTOCOL_EAGER && data.bytes ? SEND_MODE_RENDEZVOUS : SEND_MODE_EAGER;
    return start(rails, &(struct pending_transfer){.transfer = transfer,
                                                   route,
                                                   send_mode,
                                                   data.at,
                                                   data.bytes,
                                                   data.memory,
                                                   .needs_rdma = protocol == PROTOCOL_RENDEZVOUS_IF_RDMA,
                                                   .header = *header});
}

int transfer_expose(struct transfer *transfer, struct rails *rails, const struct route *route,
                    const struct packet_header *header, struct memory *memory)
{
    return transfer_send(transfer, rails, route, header, (struct local_buffer){memory->base, 0, memory},
                         PROTOCOL_EAGER);
}

int transfer_access(struct transfer *transfer, struct rails *rails, const struct route *route,
                    enum send_mode send_mode, const struct remote_buffer *remote_buffer,
                    struct local_buffer data)
{
    return start(rails, &(struct pending_transfer){.transfer = transfer,
                                                   route,
                                                   send_mode,
                                                   data.at,
                                                   data.bytes,
                                                   data.memory,
                                                   .remote_buffer = remote_buffer});
}

bool transfer_can_read_into(const struct link *from, struct local_buffer to)
{
    return register_for_rdma(from, to) != NULL;
}

int transfer_fetch(struct transfer *transfer, struct rails *rails, struct link *from,
                   const struct packet *packet, struct local_buffer to)
{
    struct chunk *chunk = chunk_new(rails, transfer, to.at, to.bytes);
    if (!chunk)
        return -ENOMEM;
    chunk->request.memory = register_for_rdma(from, to);
    chunk->acking_link = from;
    chunk->is_fetch = true;
    from->holders++;
    from->probe.fetches += chunk->request.memory != NULL;
    link_fetch(from, packet->rndv_desc, &chunk->request);
    return 0;
}

void transfers_free(struct rails *rails)
{
    struct chunk *chunk, *next;
    while (rails->waiting)
        pending_free(rails, rails->waiting);
    LL_FOREACH_SAFE(rails->spare, chunk, next)
        free(chunk);
}
