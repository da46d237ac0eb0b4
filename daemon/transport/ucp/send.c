/* Eager and rendezvous sends, puts and gets, and memory registration. */
#include <errno.h>

#include "daemon/transport/ucp/worker_state.h"

static void free_send_request(struct send_request *send_request, UNUSED bool sent)
{
    free(send_request);
}

struct send_request *send_request_new(size_t payload_bytes)
{
    struct send_request *send_request = malloc(sizeof(*send_request) + payload_bytes);
    if (send_request)
        *send_request =
            (struct send_request){.packet = {.payload = send_request + 1, .payload_bytes = payload_bytes},
                                  .done = free_send_request};
    return send_request;
}

static void finish(struct send_request *send_request, bool succeeded)
{
    if (send_request->remote_key)
        ucp_rkey_destroy(TAKE(send_request->remote_key));
    send_request->done(send_request, succeeded);
}

static void on_completed(void *request, ucs_status_t status, void *send_request)
{
    ucp_request_free(request);
    finish(send_request, status == UCS_OK);
}

static void on_fetched(void *request, ucs_status_t status, UNUSED size_t length, void *send_request)
{
    on_completed(request, status, send_request);
}

static ucp_request_param_t parameters_of(struct send_request *send_request)
{
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_MEMORY_TYPE | (send_request->memory ? UCP_OP_ATTR_FIELD_MEMH : 0),
        .cb.send = on_completed,
        .user_data = send_request,
        .memory_type = UCS_MEMORY_TYPE_HOST,
        .memh = send_request->memory ? send_request->memory->handle : NULL,
    };
}

/* Always forces eager or rendezvous, because UCX's own threshold varies a hundredfold between versions. */
static ucs_status_ptr_t send_message(endpoint_handle to, struct send_request *send_request)
{
    const struct packet *packet = &send_request->packet;
    ucp_request_param_t how = parameters_of(send_request);

    how.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    how.flags =
        UCP_AM_SEND_FLAG_REPLY |
        (send_request->send_mode == SEND_MODE_RENDEZVOUS ? UCP_AM_SEND_FLAG_RNDV : UCP_AM_SEND_FLAG_EAGER);
    return ucp_am_send_nbx(to, MESSAGE_ID, packet->header, packet->header_bytes, packet->payload,
                           packet->payload_bytes, &how);
}

/* A put's completion means only that its source may be reused. So a flush follows it, and completes when
 * the data has arrived. */
static ucs_status_ptr_t access_memory(endpoint_handle peer, struct send_request *send_request)
{
    const struct packet *packet = &send_request->packet;
    ucp_request_param_t how = parameters_of(send_request);

    const ucs_status_t status = ucp_ep_rkey_unpack(peer, packet->header, &send_request->remote_key);
    if (status != UCS_OK) {
        send_request->remote_key = NULL;
        return UCS_STATUS_PTR(status);
    }
    if (send_request->send_mode == SEND_MODE_GET)
        return ucp_get_nbx(peer, (void *)packet->payload, packet->payload_bytes, send_request->remote_address,
                           send_request->remote_key, &how);

    ucp_request_param_t without_callback = how;
    without_callback.op_attr_mask &= ~(UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA);
    ucs_status_ptr_t put =
        ucp_put_nbx(peer, packet->payload, packet->payload_bytes, send_request->remote_address,
                    send_request->remote_key, &without_callback);
    if (UCS_PTR_IS_ERR(put))
        return put;
    if (put)
        ucp_request_free(put);
    how.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    return ucp_ep_flush_nbx(peer, &how);
}

void worker_send(struct worker *worker, endpoint_handle to, struct send_request *send_request)
{
    ucs_status_ptr_t request = send_request->send_mode >= SEND_MODE_PUT ? access_memory(to, send_request)
                                                                        : send_message(to, send_request);
    if (UCS_PTR_IS_ERR(request))
        worker_note_failure(worker, to, UCS_PTR_STATUS(request));
    if (!UCS_PTR_IS_PTR(request))
        finish(send_request, request == NULL);
}

void worker_fetch(struct worker *worker, endpoint_handle from, void *offer, struct send_request *send_request)
{
    ucp_request_param_t how = parameters_of(send_request);
    how.cb.recv_am = on_fetched;

    ucs_status_ptr_t request =
        ucp_am_recv_data_nbx(worker->handle, offer, (void *)send_request->packet.payload,
                             send_request->packet.payload_bytes, &how);
    if (UCS_PTR_IS_ERR(request))
        worker_note_failure(worker, from, UCS_PTR_STATUS(request));
    if (!UCS_PTR_IS_PTR(request))
        finish(send_request, request == NULL);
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
