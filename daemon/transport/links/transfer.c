/* A message or a one-sided access, cut into packets and striped over a route's rails. */
#include "daemon/transport/links/transfer.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/transport/links/rails_state.h"

/* A loan that ends with its piece, and not by a receipt, is marked by the piece's address and this. */
#define MARK_OF_PIECE ((uint64_t)1 << 63)

/* Each that ends shows that the link works, so none may take long. */
#define UNSEEN_BYTES_MAX MIB

/* A transfer that has not all been sent yet. */
struct haul {
    struct haul *prev, *next;
    struct transfer *transfer;
    const struct route *route;
    enum carriage carriage;
    const uint8_t *data;
    size_t bytes, sent;
    const struct exposure *exposure; /* for a put or get */
    struct header header; /* for any other */
};

/* One packet of a transfer. */
struct piece {
    struct piece *next; /* while spare */
    struct rails *rails;
    struct transfer *transfer;
    struct link *answering; /* where the piece ends only by the peer's doing, which is then its receipt */
    bool metered;
    struct header header;
    struct parcel parcel;
};

static uint64_t mark_of(const struct piece *piece)
{
    return (uintptr_t)piece | MARK_OF_PIECE;
}

static void on_carried(struct parcel *parcel, bool carried)
{
    struct piece *piece = CONTAINER_OF(parcel, struct piece, parcel);
    struct transfer *transfer = piece->transfer;

    if (piece->answering && carried)
        piece->answering->lease.silent_beats = 0;
    if (piece->answering && carried && piece->metered) {
        meter_deliver(&piece->answering->meter, parcel->packet.payload_bytes, clock_now());
        loans_repay(&piece->answering->loans, mark_of(piece), mark_of(piece));
    }
    LL_PREPEND(piece->rails->spare, piece);
    transfer->traffic->in_flight--;
    transfer->advanced(transfer, parcel->packet.payload_bytes, carried);
}

static struct piece *piece_new(struct rails *rails, struct transfer *transfer, uint32_t rail,
                               const void *data, size_t bytes)
{
    struct piece *piece = rails->spare;
    if (piece)
        LL_DELETE(rails->spare, piece);
    else if (!(piece = malloc(sizeof(*piece))))
        return NULL;

    *piece = (struct piece){
        .rails = rails,
        .transfer = transfer,
        .parcel = {.packet = {&piece->header, data, sizeof(piece->header), bytes, NULL},
                   .done = on_carried,
                   .memory = transfer->memory && bytes ? &transfer->memory->on[rail] : NULL},
    };
    transfer->traffic->in_flight++;
    return piece;
}

static void address_piece(struct piece *piece, const struct haul *haul, uint32_t rail)
{
    struct parcel *parcel = &piece->parcel;

    piece->header = haul->header;
    piece->header.offset = (uint32_t)haul->sent;
    piece->answering = haul->carriage == CARRIAGE_EAGER ? NULL : haul->route->links[rail];
    haul->route->links[rail]->lease.has_carried |= haul->route->count > 1;
    parcel->carriage = haul->carriage;
    if (haul->exposure) {
        parcel->packet.header = haul->exposure->key;
        parcel->remote_address = haul->exposure->address + haul->sent;
    } else if (haul->header.kind == PACKET_KEY) {
        parcel->packet.payload = haul->transfer->memory->on[rail].key;
        parcel->packet.payload_bytes = haul->transfer->memory->on[rail].key_bytes;
    }
}

static bool is_shared(const struct haul *haul)
{
    return haul->bytes >= METERED_BYTES_MIN && share_is_contested(haul->transfer->traffic->share);
}

static bool is_metered(const struct haul *haul)
{
    return is_shared(haul) || (haul->route->count > 1 && haul->bytes >= METERED_BYTES_MIN);
}

/* Without memory for the loan, the piece goes uncounted. */
static void meter_piece(struct piece *piece, const struct haul *haul, struct link *link)
{
    const size_t bytes = piece->parcel.packet.payload_bytes;
    const bool by_receipt = haul->carriage == CARRIAGE_EAGER;

    piece->header.metered = by_receipt;
    piece->metered = true;
    link->meter.asked += by_receipt ? bytes : 0;
    meter_send(&link->meter, bytes, clock_now());
    if (is_shared(haul))
        loans_add(&link->loans, haul->transfer->traffic->share, bytes,
                  by_receipt ? link->meter.asked : mark_of(piece));
}

/* Even no bytes are one piece. */
static int send_over(struct rails *rails, struct haul *haul, uint32_t rail, size_t bytes)
{
    struct link *link = haul->route->links[rail];
    const bool metered = is_metered(haul);

    do {
        const size_t length = MIN(bytes, haul->carriage == CARRIAGE_EAGER ? PACKET_BYTES : UNSEEN_BYTES_MAX);
        struct piece *piece = piece_new(rails, haul->transfer, rail, haul->data + haul->sent, length);
        if (!piece)
            return -ENOMEM;

        address_piece(piece, haul, rail);
        if (metered)
            meter_piece(piece, haul, link);
        haul->sent += length;
        bytes -= length;
        link->meter.sent += length;
        link_send(link, &piece->parcel);
    } while (bytes);
    rails_note_traffic(rails);
    return 0;
}

/* The rails that a haul can take now. */
struct ways {
    uint32_t count, rails[RAILS_MAX];
    const struct meter *meters[RAILS_MAX];
};

static void find_ways(const struct haul *haul, struct ways *ways)
{
    ways->count = 0;
    for (uint32_t rail = 0; rail < haul->route->count; rail++) {
        if (route_may_use(haul->route, rail) && (!haul->exposure || haul->exposure->rail == rail)) {
            ways->meters[ways->count] = &haul->route->links[rail]->meter;
            ways->rails[ways->count++] = rail;
        }
    }
}

static int stripe(struct rails *rails, struct haul *haul, const struct ways *ways, size_t bytes)
{
    if (ways->count == 1)
        return send_over(rails, haul, ways->rails[0], bytes);

    size_t shares[RAILS_MAX];
    int r = 0;
    meters_share(ways->meters, ways->count, MAX(bytes, 1), shares);
    for (uint32_t way = 0; way < ways->count && r == 0; way++)
        if (shares[way])
            r = send_over(rails, haul, ways->rails[way], MIN(shares[way], bytes));
    return r;
}

static size_t allowance_of(const struct haul *haul, const struct ways *ways)
{
    struct share *share = haul->transfer->traffic->share;
    bool first_to_peer = true;

    if (!is_metered(haul))
        return haul->bytes - haul->sent;
    if (!is_shared(haul))
        return meters_allow(ways->meters, ways->count, haul->bytes - haul->sent);
    for (uint32_t rail = 0; rail < haul->route->count; rail++)
        first_to_peer &= !loans_include(haul->route->links[rail]->loans, share);
    return share_allow(share, haul->bytes - haul->sent, first_to_peer);
}

/* Returns -EAGAIN if the rest must wait. */
static int advance(struct rails *rails, struct haul *haul)
{
    struct ways ways;
    int r;

    find_ways(haul, &ways);
    do {
        const size_t allowed = allowance_of(haul, &ways);
        r = !ways.count || (haul->bytes && !allowed) ? -EAGAIN : stripe(rails, haul, &ways, allowed);
    } while (r == 0 && haul->sent < haul->bytes);
    return r;
}

/* Metered bytes keep their turn. */
static int start(struct rails *rails, struct haul *haul)
{
    const bool queues = rails->waiting && is_metered(haul);
    const int r = queues ? -EAGAIN : advance(rails, haul);
    if (r != -EAGAIN)
        return r;

    struct haul *kept = malloc(sizeof(*kept));
    if (!kept)
        return -ENOMEM;
    *kept = *haul;
    kept->transfer->traffic->in_flight++;
    DL_APPEND(rails->waiting, kept);
    return 0;
}

static void haul_free(struct rails *rails, struct haul *haul)
{
    haul->transfer->traffic->in_flight--;
    DL_DELETE(rails->waiting, haul);
    free(haul);
}

/* One that finds no memory tries again, at the next beat if not before. */
void transfers_resume(struct rails *rails)
{
    struct haul *haul, *next;
    DL_FOREACH_SAFE(rails->waiting, haul, next)
        if (advance(rails, haul) == 0)
            haul_free(rails, haul);
}

void traffic_cancel(struct traffic *traffic, struct rails *rails)
{
    struct haul *haul, *next;
    DL_FOREACH_SAFE(rails->waiting, haul, next)
        if (haul->transfer->traffic == traffic)
            haul_free(rails, haul);
}

int transfer_send(struct transfer *transfer, struct rails *rails, const struct route *route,
                  const struct header *header, const void *data, size_t bytes, bool rendezvous)
{
    const enum carriage carriage = rendezvous && bytes ? CARRIAGE_RENDEZVOUS : CARRIAGE_EAGER;
    return start(rails,
                 &(struct haul){.transfer = transfer, route, carriage, data, bytes, .header = *header});
}

int transfer_expose(struct transfer *transfer, struct rails *rails, const struct route *route,
                    const struct header *header)
{
    return transfer_send(transfer, rails, route, header, "", 0, false);
}

int transfer_access(struct transfer *transfer, struct rails *rails, const struct route *route,
                    enum carriage carriage, const struct exposure *exposure, void *data, size_t bytes)
{
    return start(rails,
                 &(struct haul){.transfer = transfer, route, carriage, data, bytes, .exposure = exposure});
}

int transfer_fetch(struct transfer *transfer, struct rails *rails, struct link *from,
                   const struct packet *packet, void *to)
{
    struct piece *piece = piece_new(rails, transfer, rails_rail_of(rails, from), to, packet->payload_bytes);
    if (!piece)
        return -ENOMEM;
    piece->answering = from;
    link_fetch(from, packet->offer, &piece->parcel);
    return 0;
}

void transfers_free(struct rails *rails)
{
    struct piece *piece, *next;
    while (rails->waiting)
        haul_free(rails, rails->waiting);
    LL_FOREACH_SAFE(rails->spare, piece, next)
        free(piece);
}
