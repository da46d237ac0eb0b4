/* The worker's private state, shared by worker.c, send.c and events.c. */
#pragma once

#include <stdio.h>
#include <ucp/api/ucp.h>

#include "daemon/transport/ucp/worker.h"

#define MESSAGE_ID 1

struct worker {
    struct worker *next; /* among the retired */
    ucp_context_h context;
    ucp_worker_h handle;
    ucp_listener_h listener;
    int fd;
    struct sockaddr_storage source; /* the listener's address, with no port */

    packet_filter *filter;
    void *filter_context;
    struct worker_event *events;
    struct worker_event *reserved; /* a preallocated failure event for each endpoint that has not failed */
};

/* Defined in events.c. The `context` of each callback is the worker. */

/* The active message handler. Passes the packet to the filter, and queues a copy if the filter declines
 * it. */
ucs_status_t worker_note_packet(void *context, const void *header, size_t header_bytes, void *payload,
                                size_t payload_bytes, const ucp_am_recv_param_t *about);

/* The listener's connection handler. Queues the request, or rejects it if out of memory. */
void worker_note_caller(ucp_conn_request_h caller, void *context);

/* The endpoint error handler. Queues an event for the endpoint's first failure only. */
void worker_note_failure(void *context, ucp_ep_h endpoint, ucs_status_t status);

/* Frees an endpoint's queued events and its preallocated failure event. */
void worker_forget(struct worker *worker, ucp_ep_h endpoint);

/* Returns a static message that explains a UCX status to the user. */
const char *worker_explain(ucs_status_t status);
