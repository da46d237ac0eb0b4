/* What UCX's callbacks record. A worker event that was lost would leave some group waiting for ever, so each
 * endpoint has the one for its failure set aside, and fails if there is no memory for any other. */
#include <string.h>
#include <utlist.h>

#include "daemon/transport/ucp/worker_state.h"
#include "daemon/util/descriptors.h"

/* An endpoint's first failure is its last, since its owner closes it on query message of that. */
void worker_note_failure(void *context, ucp_ep_h endpoint, ucs_status_t status)
{
    struct worker *worker = context;
    struct worker_event *worker_event;
    DL_SEARCH_SCALAR(worker->reserved, worker_event, endpoint, endpoint);
    if (!worker_event)
        return;
    DL_DELETE(worker->reserved, worker_event);
    worker_event->kind = WORKER_EVENT_FAILURE;
    worker_event->failure = worker_explain(status);
    DL_APPEND(worker->worker_events, worker_event);
}

static void record_packet(struct worker *worker, ucp_ep_h from, const struct packet *packet)
{
    const size_t header_bytes = packet->header_bytes, payload_bytes = packet->payload_bytes;
    struct worker_event *worker_event = malloc(sizeof(*worker_event) + header_bytes + payload_bytes);
    if (!worker_event)
        return worker_note_failure(worker, from, UCS_ERR_NO_MEMORY);

    *worker_event = (struct worker_event){
        .kind = WORKER_EVENT_PACKET,
        .endpoint = from,
        .packet = {worker_event->bytes, worker_event->bytes + header_bytes, header_bytes, payload_bytes,
                   NULL},
    };
    if (header_bytes)
        memcpy(worker_event->bytes, packet->header, header_bytes);
    if (payload_bytes)
        memcpy(worker_event->bytes + header_bytes, packet->payload, payload_bytes);
    DL_APPEND(worker->worker_events, worker_event);
}

ucs_status_t worker_note_packet(void *context, const void *header, size_t header_bytes, void *payload,
                                size_t payload_bytes, const ucp_am_recv_param_t *about)
{
    struct worker *worker = context;
    if (!(about->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP))
        return UCS_OK;

    const bool offered = about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    const struct packet packet = {header, offered ? NULL : payload, header_bytes, payload_bytes,
                                  offered ? payload : NULL};
    if (!worker->filter(worker->filter_context, about->reply_ep, &packet) && !offered)
        record_packet(worker, about->reply_ep, &packet);
    return UCS_OK;
}

void worker_note_caller(ucp_conn_request_h caller, void *context)
{
    struct worker *worker = context;
    struct worker_event *worker_event = malloc(sizeof(*worker_event));
    if (!worker_event) {
        ucp_listener_reject(worker->listener, caller);
        return;
    }

    *worker_event = (struct worker_event){.kind = WORKER_EVENT_CALLER, .caller = caller};
    DL_APPEND(worker->worker_events, worker_event);
}

const char *worker_explain(ucs_status_t status)
{
    switch (status) {
    case UCS_ERR_NOT_CONNECTED:
        return "nothing listens there";
    case UCS_ERR_ENDPOINT_TIMEOUT:
    case UCS_ERR_CONNECTION_RESET:
        return CONNECTION_CUT;
    case UCS_ERR_REJECTED:
        return "it has turned the connection down, and its journal may say why";
    case UCS_ERR_NO_MEMORY:
        return OUT_OF_MEMORY;
    default:
        /* UCX does not pass on why a system call failed. */
        return descriptors_suffice(DESCRIPTORS_FOR_PEER) ? ucs_status_string(status) : OUT_OF_DESCRIPTORS;
    }
}

struct worker_event *worker_take_worker_event(struct worker *worker)
{
    struct worker_event *oldest = worker->worker_events;
    if (oldest)
        DL_DELETE(worker->worker_events, oldest);
    return oldest;
}

static void drop_worker_events(struct worker_event **list, ucp_ep_h endpoint)
{
    struct worker_event *worker_event, *next;
    DL_FOREACH_SAFE(*list, worker_event, next) {
        if (worker_event->endpoint == endpoint) {
            DL_DELETE(*list, worker_event);
            free(worker_event);
        }
    }
}

void worker_forget(struct worker *worker, ucp_ep_h endpoint)
{
    drop_worker_events(&worker->worker_events, endpoint);
    drop_worker_events(&worker->reserved, endpoint);
}
