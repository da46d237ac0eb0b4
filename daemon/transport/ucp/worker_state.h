/* What a worker shares with the carrying of its send requests and the keeping of its worker events. */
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
    struct worker_event *worker_events;
    struct worker_event *reserved; /* a failure for each endpoint that has not had one */
};

/* worker_events.c. The `context` of a callback is its worker. */

ucs_status_t worker_note_packet(void *context, const void *header, size_t header_bytes, void *payload,
                                size_t payload_bytes, const ucp_am_recv_param_t *about);
void worker_note_caller(ucp_conn_request_h caller, void *context);
void worker_note_failure(void *context, ucp_ep_h endpoint, ucs_status_t status);
void worker_forget(struct worker *worker, ucp_ep_h endpoint);
const char *worker_explain(ucs_status_t status);
