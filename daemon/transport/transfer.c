/* A message or a one-sided access, cut into packets and striped over a route's rails. */
#include "daemon/transport/transfer.h"

#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "daemon/transport/rails_state.h"
#include "proto/base/clock.h"

/* One packet of a transfer. */
struct piece {
    struct piece *next; /* while spare */
    struct rails *rails;
    struct transfer *transfer; /* NULL for a receipt */
    struct meter *meter; /* where the end of a rendezvous is its receipt */
    struct header header;
    struct parcel parcel;
};

static void on_carried(struct parcel *parcel, bool carried)
{
    struct piece *piece = CONTAINER_OF(parcel, struct piece, parcel);
    struct transfer *transfer = piece->transfer;

    if (piece->meter && carried)
        meter_deliver(piece->meter, parcel->packet.payload_bytes, clock_now());
    LL_PREPEND(piece->rails->spare, piece);
    if (transfer) {
        --*transfer->in_flight;
        transfer->advanced(transfer, parcel->packet.payload_bytes, carried);
    }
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
        .parcel = {.packet = {&piece->header, data, sizeof(piece->header), bytes, NULL}, .done = on_carried},
    };
    if (transfer) {
        ++*transfer->in_flight;
        piece->parcel.memory = transfer->memory && bytes ? &transfer->memory->on[rail] : NULL;
    }
    return piece;
}

static void dispatch(struct piece *piece, struct link *link)
{
    link->meter.sent += piece->parcel.packet.payload_bytes;
    rails_note_traffic(piece->rails);
    link_send(link, &piece->parcel);
}

static void share_out(const struct route *route, size_t bytes, size_t shares[RAILS_MAX])
{
    const struct meter *meters[RAILS_MAX];
    for (uint32_t rail = 0; rail < route->count; rail++)
        meters[rail] = &route->links[rail]->meter;

    shares[0] = bytes;
    if (route->count > 1)
        meters_share(meters, route->count, MAX(bytes, 1), shares);
}

int transfer_send(struct transfer *transfer, struct rails *rails, const struct route *route,
                  const struct header *header, const void *data, size_t bytes, bool rendezvous)
{
    const bool metered = route->count > 1 && bytes >= METERED_BYTES_MIN;
    size_t shares[RAILS_MAX] = {0}, offset = 0;
    uint32_t rail = 0;

    share_out(route, bytes, shares);
    do {
        while (rail + 1 < route->count && !shares[rail])
            rail++;
        struct link *link = route->links[rail];
        /* An offer to an end that is not up yet would be dropped, and after a goodbye the next end is not. */
        const bool offers = rendezvous && bytes && link->heard && !link->parting;
        const size_t length = MIN(MIN(shares[rail], bytes), offers ? SIZE_MAX : PACKET_BYTES);
        struct piece *piece = piece_new(rails, transfer, rail, (const uint8_t *)data + offset, length);
        if (!piece)
            return -ENOMEM;

        piece->header = *header;
        piece->header.offset = (uint32_t)offset;
        piece->header.metered = metered && !offers;
        piece->parcel.carriage = offers ? CARRIAGE_RENDEZVOUS : CARRIAGE_EAGER;
        piece->meter = metered && offers ? &link->meter : NULL;
        if (metered)
            meter_send(&link->meter, length, clock_now());
        shares[rail] -= length;
        offset += length;
        dispatch(piece, link);
    } while (offset < bytes);
    return 0;
}

int transfer_fetch(struct transfer *transfer, struct rails *rails, const struct link *from,
                   const struct packet *packet, void *to)
{
    uint32_t rail = 0;
    while (rails->each[rail].links != from->links)
        rail++;

    struct piece *piece = piece_new(rails, transfer, rail, to, packet->payload_bytes);
    if (!piece)
        return -ENOMEM;
    worker_fetch(links_worker(from->links), packet->offer, &piece->parcel);
    return 0;
}

int transfer_expose(struct transfer *transfer, struct rails *rails, const struct route *route,
                    const struct header *header)
{
    const struct registration *registration = &transfer->memory->on[0];
    struct piece *piece = piece_new(rails, transfer, 0, registration->key, registration->key_bytes);
    if (!piece)
        return -ENOMEM;
    piece->header = *header;
    piece->parcel.memory = NULL;
    dispatch(piece, route->links[0]);
    return 0;
}

int transfer_access(struct transfer *transfer, struct rails *rails, const struct route *route,
                    enum carriage carriage, const struct exposure *exposure, void *data, size_t bytes)
{
    struct piece *piece = piece_new(rails, transfer, 0, data, bytes);
    if (!piece)
        return -ENOMEM;
    piece->parcel.carriage = carriage;
    piece->parcel.packet.header = exposure->key;
    piece->parcel.remote_address = exposure->address;
    dispatch(piece, route->links[0]);
    return 0;
}

void transfers_take_packet(struct rails *rails, struct link *from, const struct packet *packet)
{
    struct header header;
    if (packet->header_bytes != sizeof(header))
        return;
    memcpy(&header, packet->header, sizeof(header));

    if (header.kind == PACKET_RECEIPT)
        return meter_deliver(&from->meter, header.address, clock_now());
    if (header.metered && packet->payload_bytes) {
        if (!from->meter.owed) {
            from->holders++;
            LL_PREPEND2(rails->owing, from, next_owing);
        }
        from->meter.owed += packet->payload_bytes;
    }
    rails->owner.received(rails->owner.context, from, &header, packet);
}

void transfers_send_receipts(struct rails *rails)
{
    for (struct link *link; (link = rails->owing); link_put(link)) {
        struct piece *piece = link->up ? piece_new(rails, NULL, 0, NULL, 0) : NULL;
        if (link->up && !piece)
            return;

        rails->owing = link->next_owing;
        if (piece)
            piece->header = (struct header){.kind = PACKET_RECEIPT, .address = link->meter.owed};
        link->meter.owed = 0;
        if (piece)
            link_send(link, &piece->parcel);
    }
}

void transfers_free_spares(struct rails *rails)
{
    struct piece *piece, *next;
    LL_FOREACH_SAFE(rails->spare, piece, next)
        free(piece);
}
