/* A message or a one-sided access, cut into packets and striped over a route's rails. */
#include "daemon/transport/links/transfer.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/transport/links/rails_state.h"

/* A loan that ends with its chunk, and not by a receipt, is marked by the chunk's address and this. */
#define MARK_OF_CHUNK ((uint64_t)1 << 63)

/* Each that ends shows that the link works, so none may take long. */
#define UNSEEN_BYTES_MAX MIB

/* A transfer that has not all been sent yet. */
struct pending_transfer {
    struct pending_transfer *prev, *next;
    struct transfer *transfer;
    const struct route *route;
    enum send_mode send_mode;
    const uint8_t *data;
    size_t bytes, sent;
    const struct remote_buffer *remote_buffer; /* for a put or get */
    struct header header; /* for any other */
};

/* One packet of a transfer. */
struct chunk {
    struct chunk *next; /* while spare */
    struct rails *rails;
    struct transfer *transfer;
    struct link *answering; /* where the chunk ends only by the peer's doing, which is then its receipt */
    bool metered;
    struct header header;
    struct send_request send_request;
};

static uint64_t mark_of(const struct chunk *chunk)
{
    return (uintptr_t)chunk | MARK_OF_CHUNK;
}

static void on_carried(struct send_request *send_request, bool carried)
{
    struct chunk *chunk = CONTAINER_OF(send_request, struct chunk, send_request);
    struct transfer *transfer = chunk->transfer;

    if (chunk->answering && carried)
        chunk->answering->lease.silent_beats = 0;
    if (chunk->answering && carried && chunk->metered) {
        meter_deliver(&chunk->answering->meter, send_request->packet.payload_bytes, clock_now());
        loans_repay(&chunk->answering->loans, mark_of(chunk), mark_of(chunk));
    }
    LL_PREPEND(chunk->rails->spare, chunk);
    transfer->traffic->in_flight--;
    transfer->advanced(transfer, send_request->packet.payload_bytes, carried);
}

static struct chunk *chunk_new(struct rails *rails, struct transfer *transfer, uint32_t rail,
                               const void *data, size_t bytes)
{
    struct chunk *chunk = rails->spare;
    if (chunk)
        LL_DELETE(rails->spare, chunk);
    else if (!(chunk = malloc(sizeof(*chunk))))
        return NULL;

    *chunk = (struct chunk){
        .rails = rails,
        .transfer = transfer,
        .send_request = {.packet = {&chunk->header, data, sizeof(chunk->header), bytes, NULL},
                         .done = on_carried,
                         .memory = transfer->memory && bytes ? &transfer->memory->on[rail] : NULL},
    };
    transfer->traffic->in_flight++;
    return chunk;
}

static void address_chunk(struct chunk *chunk, const struct pending_transfer *pending_transfer, uint32_t rail)
{
    struct send_request *send_request = &chunk->send_request;

    chunk->header = pending_transfer->header;
    chunk->header.offset = (uint32_t)pending_transfer->sent;
    chunk->answering =
        pending_transfer->send_mode == SEND_MODE_EAGER ? NULL : pending_transfer->route->links[rail];
    pending_transfer->route->links[rail]->lease.has_carried |= pending_transfer->route->count > 1;
    send_request->send_mode = pending_transfer->send_mode;
    if (pending_transfer->remote_buffer) {
        send_request->packet.header = pending_transfer->remote_buffer->key;
        send_request->remote_address = pending_transfer->remote_buffer->address + pending_transfer->sent;
    } else if (pending_transfer->header.kind == PACKET_KEY) {
        send_request->packet.payload = pending_transfer->transfer->memory->on[rail].key;
        send_request->packet.payload_bytes = pending_transfer->transfer->memory->on[rail].key_bytes;
    }
}

static bool is_shared(const struct pending_transfer *pending_transfer)
{
    return pending_transfer->bytes >= METERED_BYTES_MIN &&
           share_is_contested(pending_transfer->transfer->traffic->share);
}

static bool is_metered(const struct pending_transfer *pending_transfer)
{
    return is_shared(pending_transfer) ||
           (pending_transfer->route->count > 1 && pending_transfer->bytes >= METERED_BYTES_MIN);
}

/* Without memory for the loan, the chunk goes uncounted. */
static void meter_chunk(struct chunk *chunk, const struct pending_transfer *pending_transfer,
                        struct link *link)
{
    const size_t bytes = chunk->send_request.packet.payload_bytes;
    const bool by_receipt = pending_transfer->send_mode == SEND_MODE_EAGER;

    chunk->header.metered = by_receipt;
    chunk->metered = true;
    link->meter.asked += by_receipt ? bytes : 0;
    meter_send(&link->meter, bytes, clock_now());
    if (is_shared(pending_transfer))
        loans_add(&link->loans, pending_transfer->transfer->traffic->share, bytes,
                  by_receipt ? link->meter.asked : mark_of(chunk));
}

/* Even no bytes are one chunk. */
static int send_over(struct rails *rails, struct pending_transfer *pending_transfer, uint32_t rail,
                     size_t bytes)
{
    struct link *link = pending_transfer->route->links[rail];
    const bool metered = is_metered(pending_transfer);

    do {
        const size_t length =
            MIN(bytes, pending_transfer->send_mode == SEND_MODE_EAGER ? PACKET_BYTES : UNSEEN_BYTES_MAX);
        struct chunk *chunk = chunk_new(rails, pending_transfer->transfer, rail,
                                        pending_transfer->data + pending_transfer->sent, length);
        if (!chunk)
            return -ENOMEM;

        address_chunk(chunk, pending_transfer, rail);
        if (metered)
            meter_chunk(chunk, pending_transfer, link);
        pending_transfer->sent += length;
        bytes -= length;
        link->meter.sent += length;
        link_send(link, &chunk->send_request);
    } while (bytes);
    rails_note_traffic(rails);
    return 0;
}

/* The rails that a pending transfer can take now. */
struct ways {
    uint32_t count, rails[RAILS_MAX];
    const struct meter *meters[RAILS_MAX];
};

static void find_ways(const struct pending_transfer *pending_transfer, struct ways *ways)
{
    ways->count = 0;
    for (uint32_t rail = 0; rail < pending_transfer->route->count; rail++) {
        if (route_may_use(pending_transfer->route, rail) &&
            (!pending_transfer->remote_buffer || pending_transfer->remote_buffer->rail == rail)) {
            ways->meters[ways->count] = &pending_transfer->route->links[rail]->meter;
            ways->rails[ways->count++] = rail;
        }
    }
}

static int stripe(struct rails *rails, struct pending_transfer *pending_transfer, const struct ways *ways,
                  size_t bytes)
{
    if (ways->count == 1)
        return send_over(rails, pending_transfer, ways->rails[0], bytes);

    size_t shares[RAILS_MAX];
    int r = 0;
    meters_share(ways->meters, ways->count, MAX(bytes, 1), shares);
    for (uint32_t way = 0; way < ways->count && r == 0; way++)
        if (shares[way])
            r = send_over(rails, pending_transfer, ways->rails[way], MIN(shares[way], bytes));
    return r;
}

static size_t user_limits_of(const struct pending_transfer *pending_transfer, const struct ways *ways)
{
    struct share *share = pending_transfer->transfer->traffic->share;
    bool first_to_peer = true;

    if (!is_metered(pending_transfer))
        return pending_transfer->bytes - pending_transfer->sent;
    if (!is_shared(pending_transfer))
        return meters_allow(ways->meters, ways->count, pending_transfer->bytes - pending_transfer->sent);
    for (uint32_t rail = 0; rail < pending_transfer->route->count; rail++)
        first_to_peer &= !loans_include(pending_transfer->route->links[rail]->loans, share);
    return share_allow(share, pending_transfer->bytes - pending_transfer->sent, first_to_peer);
}

/* Returns -EAGAIN if the rest must wait. */
static int advance(struct rails *rails, struct pending_transfer *pending_transfer)
{
    struct ways ways;
    int r;

    find_ways(pending_transfer, &ways);
    do {
        const size_t allowed = user_limits_of(pending_transfer, &ways);
        r = !ways.count || (pending_transfer->bytes && !allowed)
                ? -EAGAIN
                : stripe(rails, pending_transfer, &ways, allowed);
    } while (r == 0 && pending_transfer->sent < pending_transfer->bytes);
    return r;
}

/* Metered bytes keep their turn. */
static int start(struct rails *rails, struct pending_transfer *pending_transfer)
{
    const bool queues = rails->waiting && is_metered(pending_transfer);
    const int r = queues ? -EAGAIN : advance(rails, pending_transfer);
    if (r != -EAGAIN)
        return r;

    struct pending_transfer *kept = malloc(sizeof(*kept));
    if (!kept)
        return -ENOMEM;
    *kept = *pending_transfer;
    kept->transfer->traffic->in_flight++;
    DL_APPEND(rails->waiting, kept);
    return 0;
}

static void pending_transfer_free(struct rails *rails, struct pending_transfer *pending_transfer)
{
    pending_transfer->transfer->traffic->in_flight--;
    DL_DELETE(rails->waiting, pending_transfer);
    free(pending_transfer);
}

/* One that finds no memory tries again, at the next beat if not before. */
void transfers_resume(struct rails *rails)
{
    struct pending_transfer *pending_transfer, *next;
    DL_FOREACH_SAFE(rails->waiting, pending_transfer, next)
        if (advance(rails, pending_transfer) == 0)
            pending_transfer_free(rails, pending_transfer);
}

void traffic_cancel(struct traffic *traffic, struct rails *rails)
{
    struct pending_transfer *pending_transfer, *next;
    DL_FOREACH_SAFE(rails->waiting, pending_transfer, next)
        if (pending_transfer->transfer->traffic == traffic)
            pending_transfer_free(rails, pending_transfer);
}

int transfer_send(struct transfer *transfer, struct rails *rails, const struct route *route,
                  const struct header *header, const void *data, size_t bytes, bool rendezvous)
{
    const enum send_mode send_mode = rendezvous && bytes ? SEND_MODE_RENDEZVOUS : SEND_MODE_EAGER;
    return start(rails, &(struct pending_transfer){
                            .transfer = transfer, route, send_mode, data, bytes, .header = *header});
}

int transfer_expose(struct transfer *transfer, struct rails *rails, const struct route *route,
                    const struct header *header)
{
    return transfer_send(transfer, rails, route, header, "", 0, false);
}

int transfer_access(struct transfer *transfer, struct rails *rails, const struct route *route,
                    enum send_mode send_mode, const struct remote_buffer *remote_buffer, void *data,
                    size_t bytes)
{
    return start(rails,
                 &(struct pending_transfer){
                     .transfer = transfer, route, send_mode, data, bytes, .remote_buffer = remote_buffer});
}

int transfer_fetch(struct transfer *transfer, struct rails *rails, struct link *from,
                   const struct packet *packet, void *to)
{
    struct chunk *chunk = chunk_new(rails, transfer, rails_rail_of(rails, from), to, packet->payload_bytes);
    if (!chunk)
        return -ENOMEM;
    chunk->answering = from;
    link_fetch(from, packet->offer, &chunk->send_request);
    return 0;
}

void transfers_free(struct rails *rails)
{
    struct chunk *chunk, *next;
    while (rails->waiting)
        pending_transfer_free(rails, rails->waiting);
    LL_FOREACH_SAFE(rails->spare, chunk, next)
        free(chunk);
}
