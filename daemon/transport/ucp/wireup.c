/* Holds an RDMA endpoint's sends back until UCX has moved it from TCP to its port.
 *
 * UCX 1.13 would choose a protocol for TCP, and then lose the message or let a later one overtake it. A flush
 * completes only once the endpoint has its final lanes. */
#include <utlist.h>

#include "daemon/transport/ucp/worker_state.h"

struct wireup {
    struct wireup *next;
    struct worker *worker;
    endpoint_handle endpoint; /* NULL once it has been closed */
    struct send_request *held;
};

static void on_flushed(void *handle, ucs_status_t status, void *context)
{
    CLEANUP(free) struct wireup *wireup = context;
    struct send_request *request, *next;

    if (handle)
        ucp_request_free(handle);
    LL_DELETE(wireup->worker->wireups, wireup);
    if (status != UCS_OK && wireup->endpoint)
        worker_note_failure(wireup->worker, wireup->endpoint, status);
    DL_FOREACH_SAFE(wireup->held, request, next) {
        if (status == UCS_OK && wireup->endpoint)
            worker_send(wireup->worker, wireup->endpoint, request);
        else
            request->done(request, false);
    }
}

void wireup_begin(struct worker *worker, endpoint_handle endpoint)
{
    struct wireup *wireup = malloc(sizeof(*wireup));
    if (!wireup)
        return worker_note_failure(worker, endpoint, UCS_ERR_NO_MEMORY);
    *wireup = (struct wireup){worker->wireups, worker, endpoint, NULL};
    worker->wireups = wireup;

    const ucp_request_param_t how = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                     .cb.send = on_flushed,
                                     .user_data = wireup};
    ucs_status_ptr_t handle = ucp_ep_flush_nbx(endpoint, &how);
    if (!UCS_PTR_IS_PTR(handle))
        on_flushed(NULL, UCS_PTR_STATUS(handle), wireup);
}

static struct wireup *find(const struct worker *worker, endpoint_handle endpoint)
{
    struct wireup *wireup;
    LL_SEARCH_SCALAR(worker->wireups, wireup, endpoint, endpoint);
    return wireup;
}

bool wireup_hold(const struct worker *worker, endpoint_handle endpoint, struct send_request *request)
{
    struct wireup *wireup = find(worker, endpoint);
    if (wireup)
        DL_APPEND(wireup->held, request);
    return wireup != NULL;
}

void wireup_cancel(const struct worker *worker, endpoint_handle endpoint)
{
    struct wireup *wireup = find(worker, endpoint);
    if (wireup)
        wireup->endpoint = NULL;
}
