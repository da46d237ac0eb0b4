/* UCX's callbacks, and the queue of events that they fill. */
#include <string.h>
#include <utlist.h>

#include "daemon/transport/ports/outbound.h"
#include "daemon/transport/ucp/worker_state.h"
#include "daemon/util/descriptors.h"

/* A lost event would leave a group waiting for ever. So each endpoint's failure event is preallocated, and
 * the endpoint fails if another event cannot be allocated. One is enough, because the owner closes the
 * endpoint after its first failure. */
void worker_note_failure(void *context, ucp_ep_h endpoint, ucs_status_t status)
{
    struct worker *worker = context;
    struct worker_event *event;
    DL_SEARCH_SCALAR(worker->reserved, event, endpoint, endpoint);
    if (!event)
        return;
    DL_DELETE(worker->reserved, event);
    event->kind = WORKER_EVENT_FAILURE;
    event->failure = worker_explain(status);
    DL_APPEND(worker->events, event);
}

static void record_packet(struct worker *worker, ucp_ep_h from, const struct packet *packet)
{
    const size_t header_bytes = packet->header_bytes, payload_bytes = packet->payload_bytes;
    struct worker_event *event = malloc(sizeof(*event) + header_bytes + payload_bytes);
    if (!event)
        return worker_note_failure(worker, from, UCS_ERR_NO_MEMORY);

    *event = (struct worker_event){
        .kind = WORKER_EVENT_PACKET,
        .endpoint = from,
        .packet = {event->bytes, event->bytes + header_bytes, header_bytes, payload_bytes, NULL},
    };
    if (header_bytes)
        memcpy(event->bytes, packet->header, header_bytes);
    if (payload_bytes)
        memcpy(event->bytes + header_bytes, packet->payload, payload_bytes);
    DL_APPEND(worker->events, event);
}

ucs_status_t worker_note_packet(void *context, const void *header, size_t header_bytes, void *payload,
                                size_t payload_bytes, const ucp_am_recv_param_t *about)
{
    struct worker *worker = context;
    if (!(about->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP))
        return UCS_OK;

    const bool is_rendezvous = about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    const struct packet packet = {header, is_rendezvous ? NULL : payload, header_bytes, payload_bytes,
                                  is_rendezvous ? payload : NULL};
    if (!worker->filter(worker->filter_context, about->reply_ep, &packet) && !is_rendezvous)
        record_packet(worker, about->reply_ep, &packet);
    return UCS_OK;
}

void worker_note_caller(ucp_conn_request_h caller, void *context)
{
    struct worker *worker = context;
    struct worker_event *event = malloc(sizeof(*event));
    if (!event) {
        ucp_listener_reject(worker->listener, caller);
        return;
    }

    *event = (struct worker_event){.kind = WORKER_EVENT_CONN_REQUEST, .caller = caller};
    DL_APPEND(worker->events, event);
}

const char *worker_explain(ucs_status_t status)
{
    switch (status) {
    case UCS_ERR_NOT_CONNECTED:
        return NOTHING_LISTENS;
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

struct worker_event *worker_take_event(struct worker *worker)
{
    struct worker_event *oldest = worker->events;
    if (oldest)
        DL_DELETE(worker->events, oldest);
    return oldest;
}

static void drop_events(struct worker_event **list, ucp_ep_h endpoint)
{
    struct worker_event *event, *next;
    DL_FOREACH_SAFE(*list, event, next) {
        if (event->endpoint == endpoint) {
            DL_DELETE(*list, event);
            free(event);
        }
    }
}

void worker_forget(struct worker *worker, ucp_ep_h endpoint)
{
    drop_events(&worker->events, endpoint);
    drop_events(&worker->reserved, endpoint);
}
