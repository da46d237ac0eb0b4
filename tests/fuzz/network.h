/* The network, in memory. It takes the place of daemon/transport/ucp/worker.h's UCX, so no address that an
 * input names is ever dialled. */
#pragma once

#include <stdalign.h>

#include "daemon/transport/ucp/worker.h"

/* One end of a connection. It lasts until network_reset. */
struct ucp_ep {
    struct worker *worker; /* NULL if the fuzz target drives this end */
    struct ucp_ep *other; /* NULL if nothing listened */
    bool service; /* it carries notices rather than data */
    bool closed;
    bool drops_input; /* packets sent to this end are lost */
    unsigned received; /* packets; the first two are the hello and the proof */
    struct datagram *hello;
};

/* A copy of a packet. */
struct datagram {
    struct datagram *prev, *next;
    endpoint_handle to;
    bool offered;
    size_t header_bytes, payload_bytes;
    alignas(8) uint8_t bytes[]; /* the header, then the payload */
};

struct datagram *datagram_new(endpoint_handle to, const struct packet *packet);
struct packet datagram_packet(const struct datagram *datagram);

/* Takes each datagram that a daemon sends, and decides what is delivered. */
typedef void network_tap(struct datagram *datagram);
void network_set_tap(network_tap *tap);
/* Takes `datagram`. */
void network_deliver(struct datagram *datagram);

/* Returns an open end of a daemon, which the input chooses, or NULL. */
endpoint_handle network_choose_end(void);
/* Opens a connection, and returns the fuzz target's end. */
endpoint_handle network_dial(const struct address *address);
/* As if the connection had been reset at this end. */
void network_fail(endpoint_handle end);

/* Call this after every worker has been retired. */
void network_reset(void);
