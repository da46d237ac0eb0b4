/* How a worker carries a parcel: eagerly, by rendezvous, or one-sided. */
#include <errno.h>

#include "daemon/transport/ucp/worker_state.h"

static void free_parcel(struct parcel *parcel, UNUSED bool sent)
{
    free(parcel);
}

struct parcel *parcel_new(size_t payload_bytes)
{
    struct parcel *parcel = malloc(sizeof(*parcel) + payload_bytes);
    if (parcel)
        *parcel = (struct parcel){.packet = {.payload = parcel + 1, .payload_bytes = payload_bytes},
                                  .done = free_parcel};
    return parcel;
}

static void finish(struct parcel *parcel, bool carried)
{
    if (parcel->remote_key)
        ucp_rkey_destroy(TAKE(parcel->remote_key));
    parcel->done(parcel, carried);
}

static void on_carried(void *request, ucs_status_t status, void *parcel)
{
    ucp_request_free(request);
    finish(parcel, status == UCS_OK);
}

static void on_fetched(void *request, ucs_status_t status, UNUSED size_t length, void *parcel)
{
    on_carried(request, status, parcel);
}

static ucp_request_param_t parameters_of(struct parcel *parcel)
{
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_MEMORY_TYPE | (parcel->memory ? UCP_OP_ATTR_FIELD_MEMH : 0),
        .cb.send = on_carried,
        .user_data = parcel,
        .memory_type = UCS_MEMORY_TYPE_HOST,
        .memh = parcel->memory ? parcel->memory->handle : NULL,
    };
}

/* The protocol is always named, since UCX's own threshold varies a hundredfold by version. */
static ucs_status_ptr_t send_message(endpoint_handle to, struct parcel *parcel)
{
    const struct packet *packet = &parcel->packet;
    ucp_request_param_t how = parameters_of(parcel);

    how.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    how.flags = UCP_AM_SEND_FLAG_REPLY |
                (parcel->carriage == CARRIAGE_RENDEZVOUS ? UCP_AM_SEND_FLAG_RNDV : UCP_AM_SEND_FLAG_EAGER);
    return ucp_am_send_nbx(to, MESSAGE_ID, packet->header, packet->header_bytes, packet->payload,
                           packet->payload_bytes, &how);
}

/* A put's own completion means only that its source may be reused. The flush behind it says that it has
 * landed. */
static ucs_status_ptr_t access_memory(endpoint_handle peer, struct parcel *parcel)
{
    const struct packet *packet = &parcel->packet;
    ucp_request_param_t how = parameters_of(parcel);

    const ucs_status_t status = ucp_ep_rkey_unpack(peer, packet->header, &parcel->remote_key);
    if (status != UCS_OK) {
        parcel->remote_key = NULL;
        return UCS_STATUS_PTR(status);
    }
    if (parcel->carriage == CARRIAGE_GET)
        return ucp_get_nbx(peer, (void *)packet->payload, packet->payload_bytes, parcel->remote_address,
                           parcel->remote_key, &how);

    ucp_request_param_t unheard = how;
    unheard.op_attr_mask &= ~(UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA);
    ucs_status_ptr_t put = ucp_put_nbx(peer, packet->payload, packet->payload_bytes, parcel->remote_address,
                                       parcel->remote_key, &unheard);
    if (UCS_PTR_IS_ERR(put))
        return put;
    if (put)
        ucp_request_free(put);
    how.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    return ucp_ep_flush_nbx(peer, &how);
}

void worker_send(struct worker *worker, endpoint_handle to, struct parcel *parcel)
{
    ucs_status_ptr_t request =
        parcel->carriage >= CARRIAGE_PUT ? access_memory(to, parcel) : send_message(to, parcel);
    if (UCS_PTR_IS_ERR(request))
        worker_note_failure(worker, to, UCS_PTR_STATUS(request));
    if (!UCS_PTR_IS_PTR(request))
        finish(parcel, request == NULL);
}

void worker_fetch(struct worker *worker, endpoint_handle from, void *offer, struct parcel *parcel)
{
    ucp_request_param_t how = parameters_of(parcel);
    how.cb.recv_am = on_fetched;

    ucs_status_ptr_t request = ucp_am_recv_data_nbx(worker->handle, offer, (void *)parcel->packet.payload,
                                                    parcel->packet.payload_bytes, &how);
    if (UCS_PTR_IS_ERR(request))
        worker_note_failure(worker, from, UCS_PTR_STATUS(request));
    if (!UCS_PTR_IS_PTR(request))
        finish(parcel, request == NULL);
}

int worker_register(struct worker *worker, void *memory, size_t bytes, struct registration *registration)
{
    const ucp_mem_map_params_t what = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
        .address = memory,
        .length = bytes,
        .memory_type = UCS_MEMORY_TYPE_HOST,
    };
    struct registration made = {0};

    if (ucp_mem_map(worker->context, &what, &made.handle) != UCS_OK)
        return -ENOMEM;
    if (ucp_rkey_pack(worker->context, made.handle, &made.key, &made.key_bytes) != UCS_OK) {
        ucp_mem_unmap(worker->context, made.handle);
        return -ENOMEM;
    }
    *registration = made;
    return 0;
}

void worker_unregister(struct worker *worker, struct registration *registration)
{
    if (!registration->handle)
        return;
    ucp_rkey_buffer_release(registration->key);
    ucp_mem_unmap(worker->context, TAKE(registration->handle));
}
