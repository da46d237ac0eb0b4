/* Eager and rendezvous sends, puts and gets, and memory registration. */
#include <errno.h>

#include "daemon/transport/ucp/worker_state.h"

static void free_send_request(struct send_request *request, UNUSED bool sent)
{
    free(request);
}

struct send_request *send_request_new(size_t payload_bytes)
{
    struct send_request *request = malloc(sizeof(*request) + payload_bytes);
    if (request)
        *request = (struct send_request){.packet = {.payload = request + 1, .payload_bytes = payload_bytes},
                                         .done = free_send_request};
    return request;
}

static void finish(struct send_request *request, bool succeeded)
{
    if (request->remote_key)
        ucp_rkey_destroy(TAKE(request->remote_key));
    request->done(request, succeeded);
}

static void on_completed(void *handle, ucs_status_t status, void *request)
{
    ucp_request_free(handle);
    finish(request, status == UCS_OK);
}

static void on_fetched(void *handle, ucs_status_t status, UNUSED size_t length, void *request)
{
    on_completed(handle, status, request);
}

static ucp_request_param_t parameters_of(struct send_request *request)
{
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_MEMORY_TYPE | (request->memory ? UCP_OP_ATTR_FIELD_MEMH : 0),
        .cb.send = on_completed,
        .user_data = request,
        .memory_type = UCS_MEMORY_TYPE_HOST,
        .memh = request->memory ? request->memory->handle : NULL,
    };
}

/* Always forces eager or rendezvous, because UCX's own threshold varies a hundredfold between versions. */
static ucs_status_ptr_t send_message(endpoint_handle to, struct send_request *request)
{
    const struct packet *packet = &request->packet;
    ucp_request_param_t how = parameters_of(request);

    how.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    how.flags = UCP_AM_SEND_FLAG_REPLY |
                (request->send_mode == SEND_MODE_RENDEZVOUS ? UCP_AM_SEND_FLAG_RNDV : UCP_AM_SEND_FLAG_EAGER);
    return ucp_am_send_nbx(to, MESSAGE_ID, packet->header, packet->header_bytes, packet->payload,
                           packet->payload_bytes, &how);
}

/* A put's completion means only that its source may be reused. So a flush follows it, and completes when
 * the data has arrived. */
static ucs_status_ptr_t access_memory(endpoint_handle peer, struct send_request *request)
{
    const struct packet *packet = &request->packet;
    ucp_request_param_t how = parameters_of(request);

    const ucs_status_t status = ucp_ep_rkey_unpack(peer, packet->header, &request->remote_key);
    if (status != UCS_OK) {
        request->remote_key = NULL;
        return UCS_STATUS_PTR(status);
    }
    if (request->send_mode == SEND_MODE_GET)
        return ucp_get_nbx(peer, (void *)packet->payload, packet->payload_bytes, request->remote_address,
                           request->remote_key, &how);

    ucp_request_param_t without_callback = how;
    without_callback.op_attr_mask &= ~(UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA);
    ucs_status_ptr_t put = ucp_put_nbx(peer, packet->payload, packet->payload_bytes, request->remote_address,
                                       request->remote_key, &without_callback);
    if (UCS_PTR_IS_ERR(put))
        return put;
    if (put)
        ucp_request_free(put);
    how.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    return ucp_ep_flush_nbx(peer, &how);
}

void worker_send(struct worker *worker, endpoint_handle to, struct send_request *request)
{
    if (worker->wireups && wireup_hold(worker, to, request))
        return;

    ucs_status_ptr_t handle =
        request->send_mode >= SEND_MODE_PUT ? access_memory(to, request) : send_message(to, request);
    if (UCS_PTR_IS_ERR(handle))
        worker_note_failure(worker, to, UCS_PTR_STATUS(handle));
    if (!UCS_PTR_IS_PTR(handle))
        finish(request, handle == NULL);
}

_Static_assert(sizeof(struct iovec) == sizeof(ucp_dt_iov_t), "UCX's vector is the system's");

/* Over RDMA, UCX would register a contiguous buffer itself, and abort if that fails. It copies to a vector.
 */
void worker_fetch(struct worker *worker, endpoint_handle from, void *rndv_desc, struct send_request *request)
{
    void *buffer = (void *)request->packet.payload;
    size_t count = request->packet.payload_bytes;
    ucp_request_param_t how = parameters_of(request);
    how.cb.recv_am = on_fetched;

    if (worker->is_rdma && !request->memory) {
        request->vector = (struct iovec){buffer, count};
        buffer = &request->vector;
        count = 1;
        how.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        how.datatype = ucp_dt_make_iov();
    }
    ucs_status_ptr_t handle = ucp_am_recv_data_nbx(worker->handle, rndv_desc, buffer, count, &how);
    if (UCS_PTR_IS_ERR(handle))
        worker_note_failure(worker, from, UCS_PTR_STATUS(handle));
    if (!UCS_PTR_IS_PTR(handle))
        finish(request, handle == NULL);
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
