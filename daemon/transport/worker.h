/* A UCP worker with its listener, for one thread. UCX's callbacks only record what happened, as incidents
 * that the owner takes afterwards, so nothing calls UCX from inside UCX. */
#pragma once

#include "daemon/transport/address.h"
#include "proto/base/base.h"

/* The largest payload that travels without being copied once more at the receiver. */
#define PACKET_BYTES (256 * KIB)

struct worker;
typedef struct ucp_ep *endpoint_handle;

struct packet {
    const void *header, *payload;
    size_t header_bytes, payload_bytes;
};

/* A packet on its way. It and its bytes belong to the transport until `done`, which may be called from
 * inside UCX or from the send itself. */
struct parcel {
    struct parcel *prev, *next;
    struct packet packet;
    void (*done)(struct parcel *parcel, bool sent);
};

/* With room for a payload, in one allocation that frees itself when done. NULL if out of memory. */
struct parcel *parcel_new(size_t payload_bytes);

struct incident {
    struct incident *prev, *next;
    enum {
        INCIDENT_CALLER,
        INCIDENT_PACKET,
        INCIDENT_FAILURE
    } kind;
    endpoint_handle endpoint;
    struct ucp_conn_request *caller;
    const char *failure;
    struct packet packet; /* points into `bytes` */
    uint8_t bytes[];
};

/* Sees each packet inside UCX's callback, and returns false to have it kept as an incident. */
typedef bool packet_filter(void *context, endpoint_handle from, const struct packet *packet);

/* Listens on `address`, at the first free port from its own to `last_port`; port 0 is any. Sets the port
 * that it got. Logs a failure. */
int worker_new(struct address *address, uint16_t last_port, packet_filter *filter, void *context,
               struct worker **out);
/* Every endpoint must have been closed. UCX's objects stay until ucx_exit: its own thread crashes if a
 * listener is destroyed while a peer is dialling it. */
void worker_retire(struct worker *worker);

/* Moves `address` on to the first of `wanted` free ports, or returns why one is not free. UCX searches a
 * full range for ever. */
int worker_find_ports(struct address *address, uint16_t last_port, unsigned wanted);

/* Says whether anything happened. */
bool worker_progress(struct worker *worker);
/* The oldest, or NULL. The caller frees it. */
struct incident *worker_take_incident(struct worker *worker);

/* If this says yes, the descriptor becomes readable when there is next something to do. */
bool worker_arm(struct worker *worker);
int worker_fd(const struct worker *worker);

/* These return NULL and set `failure`. */
endpoint_handle worker_dial(struct worker *worker, const struct address *address, const char **failure);
endpoint_handle worker_accept(struct worker *worker, const struct incident *caller, const char **failure);

void worker_send(struct worker *worker, endpoint_handle to, struct parcel *parcel);
/* At once, failing the parcels in flight and dropping the endpoint's incidents. */
void worker_close(struct worker *worker, endpoint_handle endpoint);
