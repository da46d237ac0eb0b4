/* Transfers: messages, puts and gets, split into chunks and striped over a route's rails.
 *
 * A transfer is queued until a link is usable and its user's window has room. Its route must stay open
 * until then. */
#pragma once

#include "daemon/transport/links/fair_share.h"
#include "daemon/transport/links/memory.h"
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
    struct traffic *traffic;
    /* Called when a chunk completes, or fails with its link. That may happen inside UCX, or before the
     * function that started the transfer returns. The call for the last chunk may free the transfer. */
    void (*advanced)(struct transfer *transfer, size_t bytes, bool carried);
};

/* Drops the group's queued transfers, without calling `advanced`. Chunks in flight are not affected. */
void traffic_cancel(struct traffic *traffic, struct rails *rails);

/* The local end of a transfer. */
struct local_buffer {
    uint8_t *at;
    size_t bytes;
    struct memory *memory; /* which contains it, or NULL if it cannot be registered */
};

/* Over RDMA, data that cannot be registered is sent eagerly in any case. */
enum protocol {
    PROTOCOL_EAGER,
    PROTOCOL_RENDEZVOUS,
    PROTOCOL_RENDEZVOUS_IF_RDMA,
};

/* Sends the part of a message that starts at `header->offset`. An empty message is one chunk. Copies
 * `header`. Returns 0 or -ENOMEM. */
int transfer_send(struct transfer *transfer, struct rails *rails, const struct route *route,
                  const struct packet_header *header, struct local_buffer data, enum protocol protocol);

/* Returns true if the adapter would fetch straight into this buffer. Such a fetch ends within about a second,
 * whatever becomes of the peer. */
bool transfer_can_read_into(const struct link *from, struct local_buffer to);

/* Receives a rendezvous packet's payload, as one chunk. Call it only from rails_owner.received. Returns 0 or
 * -ENOMEM. */
int transfer_fetch(struct transfer *transfer, struct rails *rails, struct link *from,
                   const struct packet *packet, struct local_buffer to);

/* A buffer that a peer has exposed. Its key is valid on one rail, so puts and gets use only that rail. */
struct remote_buffer {
    uint32_t rail;
    uint64_t address;
    uint8_t key[];
};

/* Sends the peer a key to `memory`, which must be registered whole. `header` must be a PACKET_KEY. Returns 0
 * or -ENOMEM. */
int transfer_expose(struct transfer *transfer, struct rails *rails, const struct route *route,
                    const struct packet_header *header, struct memory *memory);

/* Puts `data` to a remote buffer, or gets it from there. Borrows `remote_buffer` until the transfer ends.
 * Returns 0 or -ENOMEM. */
int transfer_access(struct transfer *transfer, struct rails *rails, const struct route *route,
                    enum send_mode send_mode, const struct remote_buffer *remote_buffer,
                    struct local_buffer data);
