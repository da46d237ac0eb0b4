/* A UCP worker with its listener, for one thread. UCX's callbacks only record what happened, as worker events
 * that the owner takes afterwards, so nothing calls UCX from inside UCX. */
#pragma once

#include "daemon/transport/host/device.h"
#include "proto/base/base.h"

/* The largest payload that travels without being copied once more at the receiver. */
#define PACKET_BYTES (256 * KIB)

#define OUT_OF_MEMORY "this node is out of memory"
#define OUT_OF_DESCRIPTORS "this node is out of descriptors (ulimit -n)"
#define CONNECTION_CUT "the connection was cut"

struct worker;
typedef struct ucp_ep *endpoint_handle;

struct packet {
    const void *header, *payload;
    size_t header_bytes, payload_bytes;
    void *offer; /* in a rendezvous there is no payload yet, but this to fetch it by */
};

/* Memory that a worker has registered, and what a peer needs to put to it or get from it. */
struct registration {
    struct ucp_mem *handle;
    void *key;
    size_t key_bytes;
};

enum send_mode {
    SEND_MODE_EAGER,
    SEND_MODE_RENDEZVOUS,
    SEND_MODE_PUT, /* in these two, the packet's header is the peer's key, and only the payload moves */
    SEND_MODE_GET,
};

/* A packet on its way. It and its bytes belong to the transport until `done`, which may be called from
 * inside UCX or from the send itself. */
struct send_request {
    struct send_request *prev, *next;
    struct packet packet;
    void (*done)(struct send_request *send_request, bool sent);
    enum send_mode send_mode;
    const struct registration *memory; /* of the payload, or NULL */
    uint64_t remote_address;
    struct ucp_rkey *remote_key; /* the transport's */
};

/* With room for a payload, in one allocation that frees itself when done. NULL if out of memory. */
struct send_request *send_request_new(size_t payload_bytes);

struct worker_event {
    struct worker_event *prev, *next;
    enum {
        WORKER_EVENT_CALLER,
        WORKER_EVENT_PACKET,
        WORKER_EVENT_FAILURE
    } kind;
    endpoint_handle endpoint;
    struct ucp_conn_request *caller;
    const char *failure;
    struct packet packet; /* points into `bytes` */
    uint8_t bytes[];
};

/* Sees each packet inside UCX's callback, and returns false to have it kept as a worker event. An offer is
 * not kept. If there is no memory to keep a packet, its endpoint fails. */
typedef bool packet_filter(void *context, endpoint_handle from, const struct packet *packet);

enum worker_role {
    WORKER_SERVICE, /* has only active messages, over TCP */
    WORKER_DATA,
};

/* Before the first worker: checks, without opening a port, that this UCX calls the stand-ins of guards.h.
 * Logs a failure. Returns 0 or -errno. */
int worker_check_ucx(const struct device *device);

/* Uses the UCX `devices`. Listens on `address`, at the first free port from its own to `last_port`; port 0 is
 * any. Sets the port that it got, where callers wait for guards_serve_ports. Logs a failure. */
int worker_new(enum worker_role role, const char *devices, struct address *address, uint16_t last_port,
               packet_filter *filter, void *context, struct worker **out);
/* Every endpoint must have been closed. UCX's objects stay until ucx_exit: its own thread crashes if a
 * listener is destroyed while a peer is dialling it. */
void worker_retire(struct worker *worker);

/* Moves `address` on to the first of `wanted` free ports, or returns why one is not free. UCX searches a
 * full range for ever. */
int worker_find_ports(struct address *address, uint16_t last_port, unsigned wanted);

/* Says whether anything happened. */
bool worker_progress(struct worker *worker);
/* The oldest, or NULL. The caller frees it. */
struct worker_event *worker_take_worker_event(struct worker *worker);

/* If this says yes, the descriptor becomes readable when there is next something to do. */
bool worker_arm(struct worker *worker);
int worker_fd(const struct worker *worker);

/* These return NULL and set `failure`. */
endpoint_handle worker_dial(struct worker *worker, const struct address *address, const char **failure);
endpoint_handle worker_accept(struct worker *worker, const struct worker_event *caller, const char **failure);

/* "tcp/eth0", or several such with commas. */
void worker_describe(endpoint_handle endpoint, char *text, size_t size);

/* At once, failing the send requests in flight and dropping the endpoint's worker events. */
void worker_close(struct worker *worker, endpoint_handle endpoint);

/* A put is done when its data has landed. */
void worker_send(struct worker *worker, endpoint_handle to, struct send_request *send_request);
/* From a packet_filter: fetches an offered payload to the send request's. */
void worker_fetch(struct worker *worker, endpoint_handle from, void *offer,
                  struct send_request *send_request);

/* Returns 0 or -ENOMEM. worker_unregister accepts zeros. */
int worker_register(struct worker *worker, void *memory, size_t bytes, struct registration *registration);
void worker_unregister(struct worker *worker, struct registration *registration);
