/* What a worker shares with the carrying of its parcels. */
#pragma once

#include <stdio.h>
#include <ucp/api/ucp.h>

#include "daemon/transport/worker.h"

#define MESSAGE_ID 1

struct worker {
    struct worker *next; /* among the retired */
    ucp_context_h context;
    ucp_worker_h handle;
    ucp_listener_h listener;
    int fd;

    packet_filter *filter;
    void *filter_context;
    struct incident *incidents;
};

void worker_note_failure(void *worker, ucp_ep_h endpoint, ucs_status_t status);
