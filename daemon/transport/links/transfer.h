/* Transfers: messages, puts and gets, split into chunks and striped over a route's rails.
 *
 * A transfer is queued until a link is usable and its user's window has room. Its route must stay open
 * until then. */
#pragma once

#include "daemon/transport/links/fair_share.h"
#include "daemon/transport/links/route.h"

/* A message is split only at multiples of this, so that every packet holds whole elements. */
#define SPLIT_UNIT ((size_t)64)

/* A group's transfers. */
struct traffic {
    struct share *share;
    unsigned in_flight; /* chunks, and transfers that wait: both point into the group's memory */
};

/* The owner must keep the transfer and its memory valid while any part of it is queued or in flight. */
struct transfer {
    const struct registered *memory; /* the registration that covers the data, or NULL */
    struct traffic *traffic;
    /* Called when a chunk completes, or fails with its link. That may happen inside UCX, or before the
     * function that started the transfer returns. The call for the last chunk may free the transfer. */
    void (*advanced)(struct transfer *transfer, size_t bytes, bool carried);
};

/* Drops the group's queued transfers, without calling `advanced`. Chunks in flight are not affected. */
void traffic_cancel(struct traffic *traffic, struct rails *rails);

/* Sends the part of a message that starts at `header->offset`, eagerly or by rendezvous. An empty message is
 * one chunk. Copies `header` and borrows `data`. Returns 0 or -ENOMEM. */
int transfer_send(struct transfer *transfer, struct rails *rails, const struct route *route,
                  const struct packet_header *header, const void *data, size_t bytes, bool rendezvous);

/* Receives a rendezvous packet's payload into `to`. Call it only from rails_owner.received. Returns 0 or
 * -ENOMEM. */
int transfer_fetch(struct transfer *transfer, struct rails *rails, struct link *from,
                   const struct packet *packet, void *to);

/* A buffer that a peer has exposed. Its key is valid on one rail, so puts and gets use only that rail. */
struct remote_buffer {
    uint32_t rail;
    uint64_t address;
    uint8_t key[];
};

/* Sends the rkey of `transfer->memory` to the peer. `header` must be a PACKET_KEY. Returns 0 or -ENOMEM. */
int transfer_expose(struct transfer *transfer, struct rails *rails, const struct route *route,
                    const struct packet_header *header);

/* Puts `data` to a remote buffer, or gets it from there. Borrows `remote_buffer` and `data` until the
 * transfer ends. Returns 0 or -ENOMEM. */
int transfer_access(struct transfer *transfer, struct rails *rails, const struct route *route,
                    enum send_mode send_mode, const struct remote_buffer *remote_buffer, void *data,
                    size_t bytes);
