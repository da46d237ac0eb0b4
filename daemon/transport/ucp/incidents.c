/* What UCX's callbacks record. An incident that was lost would leave some group waiting for ever, so each
 * endpoint has the one for its failure set aside, and fails if there is no memory for any other. */
#include <string.h>
#include <utlist.h>

#include "daemon/transport/ucp/worker_state.h"
#include "daemon/util/descriptors.h"

/* An endpoint's first failure is its last, since its owner closes it on hearing of that. */
void worker_note_failure(void *context, ucp_ep_h endpoint, ucs_status_t status)
{
    struct worker *worker = context;
    struct incident *incident;
    DL_SEARCH_SCALAR(worker->reserved, incident, endpoint, endpoint);
    if (!incident)
        return;
    DL_DELETE(worker->reserved, incident);
    incident->kind = INCIDENT_FAILURE;
    incident->failure = worker_explain(status);
    DL_APPEND(worker->incidents, incident);
}

static void record_packet(struct worker *worker, ucp_ep_h from, const struct packet *packet)
{
    const size_t header_bytes = packet->header_bytes, payload_bytes = packet->payload_bytes;
    struct incident *incident = malloc(sizeof(*incident) + header_bytes + payload_bytes);
    if (!incident)
        return worker_note_failure(worker, from, UCS_ERR_NO_MEMORY);

    *incident = (struct incident){
        .kind = INCIDENT_PACKET,
        .endpoint = from,
        .packet = {incident->bytes, incident->bytes + header_bytes, header_bytes, payload_bytes, NULL},
    };
    if (header_bytes)
        memcpy(incident->bytes, packet->header, header_bytes);
    if (payload_bytes)
        memcpy(incident->bytes + header_bytes, packet->payload, payload_bytes);
    DL_APPEND(worker->incidents, incident);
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
    struct incident *incident = malloc(sizeof(*incident));
    if (!incident) {
        ucp_listener_reject(worker->listener, caller);
        return;
    }

    *incident = (struct incident){.kind = INCIDENT_CALLER, .caller = caller};
    DL_APPEND(worker->incidents, incident);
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

struct incident *worker_take_incident(struct worker *worker)
{
    struct incident *oldest = worker->incidents;
    if (oldest)
        DL_DELETE(worker->incidents, oldest);
    return oldest;
}

static void drop_incidents(struct incident **list, ucp_ep_h endpoint)
{
    struct incident *incident, *next;
    DL_FOREACH_SAFE(*list, incident, next) {
        if (incident->endpoint == endpoint) {
            DL_DELETE(*list, incident);
            free(incident);
        }
    }
}

void worker_forget(struct worker *worker, ucp_ep_h endpoint)
{
    drop_incidents(&worker->incidents, endpoint);
    drop_incidents(&worker->reserved, endpoint);
}
