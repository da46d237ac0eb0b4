/* A message or a one-sided access, cut into packets and striped over a route's rails. */
#pragma once

#include "daemon/transport/links/route.h"
#include "daemon/transport/links/share.h"

/* A group's transfers. */
struct traffic {
    struct share *share;
    unsigned in_flight; /* chunks, and transfers that wait: both point into the group's memory */
};

/* Its owner keeps it and its memory until nothing of it is in flight. */
struct transfer {
    const struct registered *memory; /* that the data lies in, or NULL */
    struct traffic *traffic;
    /* A chunk has been carried, or has failed with its link. May be called from inside UCX, or at once. */
    void (*advanced)(struct transfer *transfer, size_t bytes, bool carried);
};

/* Drops what still waits to be sent. */
void traffic_cancel(struct traffic *traffic, struct rails *rails);

/* These return 0 or -ENOMEM. A transfer waits for a link that works, and for its user's share of it. */

/* Even an empty message is one chunk. */
int transfer_send(struct transfer *transfer, struct rails *rails, const struct route *route,
                  const struct header *header, const void *data, size_t bytes, bool rendezvous);

/* From rails_owner.received, for a packet that is only offered. */
int transfer_fetch(struct transfer *transfer, struct rails *rails, struct link *from,
                   const struct packet *packet, void *to);

/* What a peer has exposed. One-sided transfers keep to the rail whose key this is. */
struct remote_buffer {
    uint32_t rail;
    uint64_t address;
    uint8_t key[];
};

int transfer_expose(struct transfer *transfer, struct rails *rails, const struct route *route,
                    const struct header *header);
int transfer_access(struct transfer *transfer, struct rails *rails, const struct route *route,
                    enum send_mode send_mode, const struct remote_buffer *remote_buffer, void *data,
                    size_t bytes);
