/* A UCP worker and its listener, used by one thread.
 *
 * UCX's callbacks queue events, which the owner handles after worker_progress returns. Only the packet
 * filter and the `done` callbacks of send requests run inside UCX. */
#pragma once

#include <sys/uio.h>

#include "daemon/transport/host/rdma_ports.h"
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
    void *rndv_desc; /* UCX's rendezvous descriptor, for worker_fetch; `payload` is then NULL */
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
    SEND_MODE_PUT, /* for put and get, the packet's header is the peer's packed rkey, and is not sent */
    SEND_MODE_GET,
};

/* A send, put, get or rendezvous receive in progress. The transport owns it and its buffers until it calls
 * `done`. That may happen inside UCX, or before the function that started it returns. */
struct send_request {
    struct send_request *prev, *next;
    struct packet packet;
    void (*done)(struct send_request *request, bool sent);
    enum send_mode send_mode;
    const struct registration *memory; /* of the payload, or NULL */
    uint64_t remote_address;

    /* Private to the transport. */
    struct ucp_rkey *remote_key;
    struct iovec vector;
};

/* Allocates a request with room for its payload. It frees itself when done. Returns NULL if out of memory. */
struct send_request *send_request_new(size_t payload_bytes);

struct worker_event {
    struct worker_event *prev, *next;
    enum {
        WORKER_EVENT_CONN_REQUEST,
        WORKER_EVENT_PACKET,
        WORKER_EVENT_FAILURE
    } kind;
    endpoint_handle endpoint;
    struct ucp_conn_request *caller;
    const char *failure;
    struct packet packet; /* points into `bytes` */
    uint8_t bytes[];
};

/* Called inside UCX for each packet. Returns true if it has handled the packet, or false to have it queued
 * as an event. Rendezvous packets are never queued. If there is no memory to queue a packet, its endpoint
 * fails. */
typedef bool packet_filter(void *context, endpoint_handle from, const struct packet *packet);

/* What a worker runs on. It has TCP on the interface, and RDMA too if there is a port. An RDMA worker uses
 * TCP only to connect, so that the handshake comes before any queue pair. */
struct worker_device {
    bool is_for_data; /* a service worker has only active messages */
    const char *interface;
    struct rdma_port *port;
};

/* Checks that this UCX calls the functions that interpose.c interposes, without opening a port. Call it
 * before worker_new. Returns 0, or logs the failure and returns -errno. */
int worker_check_ucx(const struct device *device);

/* Creates a worker. It listens at the first free port from `address->port` to `last_port`, where 0 means
 * any, and stores that port in `address`. Connections are accepted only after interpose_serve_ports. Returns
 * 0 or -errno. For TCP, it logs a failure to start UCX or to listen. For RDMA, it sets the port's `error`
 * instead, or its `lane` on success. */
int worker_new(const struct worker_device *device, struct address *address, uint16_t last_port,
               packet_filter *filter, void *context, struct worker **out);

/* Ends the use of a worker, whose endpoints must all be closed. Accepts NULL. UCX's objects stay until
 * ucx_exit, because UCX's thread crashes if a listener is destroyed while a peer connects to it. */
void worker_retire(struct worker *worker);

/* Checks that `wanted` ports are free from `address->port` to `last_port`, and sets `address` to the
 * first. Returns 0 or -errno. UCX itself would search a full range for ever. */
int worker_find_ports(struct address *address, uint16_t last_port, unsigned wanted);

/* Calls ucp_worker_progress once. Returns true if anything happened. */
bool worker_progress(struct worker *worker);

/* Removes and returns the oldest event, or NULL. The caller frees it. */
struct worker_event *worker_take_event(struct worker *worker);

/* Returns true if the thread may sleep until worker_fd is readable, or false if work is pending. */
bool worker_arm(struct worker *worker);

/* Returns the descriptor to poll after worker_arm. The worker owns it. */
int worker_fd(const struct worker *worker);

/* Starts connecting to a listener. Returns the endpoint, or NULL with a static message in `*failure`. */
endpoint_handle worker_dial(struct worker *worker, const struct address *address, const char **failure);

/* Accepts the connection request in a WORKER_EVENT_CONN_REQUEST. Returns the endpoint, or NULL with a static
 * message in `*failure`. */
endpoint_handle worker_accept(struct worker *worker, const struct worker_event *caller, const char **failure);

/* Writes the transports that carry the endpoint's data, as a comma-separated list, such as "tcp/eth0". */
void worker_describe(endpoint_handle endpoint, char *text, size_t size);

/* Force-closes an endpoint. Its requests in flight fail, and its queued events are dropped. */
void worker_close(struct worker *worker, endpoint_handle endpoint);

/* Starts a send, put or get, and calls the request's `done` when it ends. A put ends when its data has
 * reached the peer's memory. */
void worker_send(struct worker *worker, endpoint_handle to, struct send_request *request);

/* Receives a rendezvous payload into the request's payload buffer. Call it only from a packet_filter. Over
 * RDMA, the adapter reads it if the buffer is registered. Otherwise the peer sends it in pieces. */
void worker_fetch(struct worker *worker, endpoint_handle from, void *rndv_desc, struct send_request *request);

/* Registers memory with UCX and packs its rkey. Returns 0 or -ENOMEM. */
int worker_register(struct worker *worker, void *memory, size_t bytes, struct registration *registration);

/* Undoes worker_register. Does nothing to a zeroed registration. It works even after worker_retire. For an
 * RDMA worker, any thread may call it. */
void worker_unregister(struct worker *worker, struct registration *registration);
