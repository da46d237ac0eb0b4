/* The worker's private state, shared by the files of this folder. */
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
    bool is_rdma;
    struct wireup *wireups; /* its endpoints that are still connecting, if it is */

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

/* Defined in wireup.c. */

/* Starts holding a new endpoint's sends back. */
void wireup_begin(struct worker *worker, endpoint_handle endpoint);

/* Takes the request and returns true, if the endpoint is still connecting. */
bool wireup_hold(const struct worker *worker, endpoint_handle endpoint, struct send_request *request);

/* Call it before closing an endpoint. Its held sends fail later. */
void wireup_cancel(const struct worker *worker, endpoint_handle endpoint);
