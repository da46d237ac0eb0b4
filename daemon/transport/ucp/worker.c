/* A UCP worker with its listener, for one thread. */
#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "daemon/transport/host/ucx.h"
#include "daemon/transport/ports/interpose.h"
#include "daemon/transport/ucp/context.h"
#include "daemon/transport/ucp/lane.h"
#include "daemon/transport/ucp/worker_state.h"
#include "daemon/util/descriptors.h"
#include "daemon/util/log.h"
#include "proto/base/limit.h"

static ucs_status_t start_worker(struct worker *worker, const struct worker_device *device)
{
    /* One thread at a time: the one that makes a data worker is not the one that runs it. */
    const ucp_worker_params_t threading = {
        .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
        .thread_mode = UCS_THREAD_MODE_SERIALIZED,
    };
    const ucp_am_handler_param_t handler = {
        .field_mask =
            UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = MESSAGE_ID,
        .cb = worker_note_packet,
        .arg = worker,
    };

    ucs_status_t status = context_new(device, &worker->context);
    if (status == UCS_OK)
        status = ucp_worker_create(worker->context, &threading, &worker->handle);
    if (status == UCS_OK)
        status = ucp_worker_set_am_recv_handler(worker->handle, &handler);
    if (status == UCS_OK)
        status = ucp_worker_get_efd(worker->handle, &worker->fd);
    return status;
}

/* Tests the port with bind(), because UCX does not say why it could not listen. Returns 0 or -errno. */
static int try_port(const struct address *address)
{
    struct sockaddr_storage socket_address;
    socklen_t length;
    if (!address_to_socket(address, &socket_address, &length))
        return -EADDRNOTAVAIL;

    CLEANUP(close) const int fd = socket(socket_address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&socket_address, length) < 0)
        return -errno;
    return 0;
}

int worker_find_ports(struct address *address, uint16_t last_port, unsigned wanted)
{
    int r = -EADDRINUSE;
    unsigned found = 0;
    struct address candidate = *address;

    for (unsigned port = address->port; port <= last_port && found < wanted; port++) {
        candidate.port = (uint16_t)port;
        const int tried = try_port(&candidate);
        if (tried < 0)
            r = tried;
        else if (found++ == 0)
            *address = candidate;
    }
    return found == wanted ? 0 : r;
}

static ucs_status_t start_listener(struct worker *worker, struct address *address)
{
    struct sockaddr_storage socket_address;
    socklen_t length = 0;
    address_to_socket(address, &socket_address, &length);
    const ucp_listener_params_t where = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr = {(struct sockaddr *)&socket_address, length},
        .conn_handler = {worker_note_caller, worker},
    };
    ucp_listener_attr_t bound = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};

    ucs_status_t status = ucp_listener_create(worker->handle, &where, &worker->listener);
    if (status == UCS_OK)
        status = ucp_listener_query(worker->listener, &bound);
    if (status == UCS_OK)
        address->port = address_from_socket(&bound.sockaddr).port;
    return status;
}

/* Keeps retired workers reachable for the leak checker. It is volatile because nothing else reads it. */
static struct worker *volatile retired;

void worker_retire(struct worker *worker)
{
    if (!worker)
        return;

    /* Lets the closed endpoints and their send requests finish. */
    while (worker->handle && worker_progress(worker))
        continue;
    for (struct worker_event *event; (event = worker_take_event(worker)); free(event))
        if (event->kind == WORKER_EVENT_CONN_REQUEST)
            ucp_listener_reject(worker->listener, event->caller);

    LL_PREPEND(retired, worker);
}
DEFINE_CLEANUP(struct worker *, worker_retire)

/* Returns false, and says why in `error`. */
static bool start(struct worker *worker, const struct worker_device *device, struct address *address,
                  uint16_t last_port, char error[RDMA_ERROR_BYTES])
{
    struct address source = *address;
    source.port = 0;
    address_to_socket(&source, &worker->source, &(socklen_t){0});

    if (!descriptors_suffice(DESCRIPTORS_FOR_UCX_WORKER)) {
        snprintf(error, RDMA_ERROR_BYTES, "cannot start UCX: %s", limit_explain(EMFILE));
        return false;
    }
    char cause[UCX_ERROR_BYTES] = "";
    ucx_catch_error(cause);
    ucs_status_t status = start_worker(worker, device);
    ucx_catch_error(NULL);
    if (status != UCS_OK) {
        snprintf(error, RDMA_ERROR_BYTES, "cannot start UCX on device %s: %s",
                 device->port ? device->port->name : device->interface,
                 *cause ? cause : ucs_status_string(status));
        return false;
    }

    const int r = worker_find_ports(address, last_port, 1);
    status = r < 0 ? UCS_ERR_IO_ERROR : start_listener(worker, address);
    if (status != UCS_OK)
        snprintf(error, RDMA_ERROR_BYTES, "cannot listen on %s port %u: %s", address->host, address->port,
                 r < 0 ? strerror(-r) : ucs_status_string(status));
    return status == UCS_OK;
}

static int start_tcp(struct worker *worker, const struct worker_device *device, struct address *address,
                     uint16_t last_port)
{
    char error[RDMA_ERROR_BYTES];
    if (start(worker, device, address, last_port, error))
        return 0;
    log_error("%s", error);
    return -EIO;
}

static int start_rdma(struct worker *worker, const struct worker_device *device, struct address *address,
                      uint16_t last_port)
{
    worker->is_rdma = true;
    lane_catch(&device->port->lane);
    start(worker, device, address, last_port, device->port->error);
    lane_catch(NULL);
    if (!device->port->lane.bandwidth)
        rdma_port_refuse(
            device->port,
            "UCX has no RC transport on it, as \"ucx_info -d\" should show; "
            "check that its ibverbs provider is installed, and that the daemon may open /dev/infiniband");
    return rdma_port_is_usable(device->port) ? 0 : -EIO;
}

/* This worker never listens, so no peer can be connecting to it, and it is safe to destroy. */
int worker_check_ucx(const struct device *device)
{
    static struct worker worker; /* UCX points to it until the end if the check fails */
    struct address address = device->address;
    const char *failure;

    address.port = 0;
    interpose_set_mode(INTERPOSE_PROBING);
    int r = start_tcp(&worker, &(struct worker_device){.interface = device->name}, &address, 0);
    if (r == 0) {
        worker_dial(&worker, &address, &failure);
        r = interpose_check_probe();
    }
    if (r == 0) {
        ucp_listener_destroy(worker.listener);
        ucp_worker_destroy(worker.handle);
        ucp_cleanup(worker.context);
    }
    interpose_set_mode(INTERPOSE_RUNNING);
    interpose_dial_source = NULL;
    return r;
}

int worker_new(const struct worker_device *device, struct address *address, uint16_t last_port,
               packet_filter *filter, void *context, struct worker **out)
{
    CLEANUP(worker_retire) struct worker *worker = calloc(1, sizeof(*worker));
    if (!worker)
        return -ENOMEM;
    worker->filter = filter;
    worker->filter_context = context;

    interpose_set_mode(INTERPOSE_STARTING);
    const int r = (device->port ? start_rdma : start_tcp)(worker, device, address, last_port);
    interpose_set_mode(INTERPOSE_RUNNING);
    if (r < 0)
        return r;
    *out = TAKE(worker);
    return 0;
}

/* UCX opens an endpoint's second connection during progress, so the source address is set here too. */
bool worker_progress(struct worker *worker)
{
    interpose_dial_source = &worker->source;
    return ucp_worker_progress(worker->handle) > 0;
}

bool worker_arm(struct worker *worker)
{
    return !worker->events && ucp_worker_arm(worker->handle) == UCS_OK;
}

int worker_fd(const struct worker *worker)
{
    return worker->fd;
}

/* Only endpoints made through a listener survive being closed in mid-transfer. */
static endpoint_handle open_endpoint(struct worker *worker, ucp_ep_params_t how, const char **failure)
{
    how.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    how.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    how.err_handler = (ucp_err_handler_t){worker_note_failure, worker};

    const bool has_descriptors = descriptors_suffice(DESCRIPTORS_FOR_PEER);
    CLEANUP(free) struct worker_event *reserved = has_descriptors ? calloc(1, sizeof(*reserved)) : NULL;
    if (!reserved) {
        if (how.conn_request)
            ucp_listener_reject(worker->listener, how.conn_request);
        *failure = has_descriptors ? OUT_OF_MEMORY : OUT_OF_DESCRIPTORS;
        return NULL;
    }

    interpose_dial_source = &worker->source;
    const ucs_status_t status = ucp_ep_create(worker->handle, &how, &reserved->endpoint);
    if (status != UCS_OK) {
        *failure = worker_explain(status);
        return NULL;
    }
    DL_APPEND(worker->reserved, reserved);
    endpoint_handle endpoint = TAKE(reserved)->endpoint;
    if (worker->is_rdma)
        wireup_begin(worker, endpoint);
    return endpoint;
}

endpoint_handle worker_dial(struct worker *worker, const struct address *address, const char **failure)
{
    struct sockaddr_storage socket_address;
    socklen_t length;
    if (!address_to_socket(address, &socket_address, &length)) {
        *failure = "it has no address";
        return NULL;
    }
    /* UCX would corrupt its heap. */
    if (socket_address.ss_family != worker->source.ss_family) {
        *failure = "one of the two has an IPv4 address and the other IPv6; list all nodes by one kind";
        return NULL;
    }

    const ucp_ep_params_t how = {
        .field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
        .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
        .sockaddr = {(struct sockaddr *)&socket_address, length},
    };
    return open_endpoint(worker, how, failure);
}

endpoint_handle worker_accept(struct worker *worker, const struct worker_event *caller, const char **failure)
{
    const ucp_ep_params_t how = {.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST,
                                 .conn_request = caller->caller};
    return open_endpoint(worker, how, failure);
}

/* UCX 1.13 has no query for an endpoint's lanes, so this parses lines like
 * "lane[1]:  0:tcp/eth0.0 md[0] -> md[0]/tcp/sysdev[255] am am_bw#0". It leaves out a lane that carries no
 * data. */
void worker_describe(endpoint_handle endpoint, char *text, size_t size)
{
    CLEANUP(free) char *printed = NULL;
    FILE *stream = open_memstream(&printed, &(size_t){0});
    *text = '\0';
    if (!stream)
        return;
    ucp_ep_print_info(endpoint, stream);
    fclose(stream);

    for (char *rest = printed, *line; rest && (line = strtok_r(NULL, "\n", &rest));) {
        const char *lane = strstr(line, "lane[");
        char name[64];
        if (!lane || sscanf(lane, "lane[%*d]: %*d:%63s", name) != 1 || !strchr(name, '.') ||
            !(strstr(lane, " am") || strstr(lane, " rma")))
            continue;
        *strrchr(name, '.') = '\0';
        if (!strstr(text, name))
            snprintf(text + strlen(text), size - strlen(text), "%s%s", *text ? "," : "", name);
    }
}

void worker_close(struct worker *worker, endpoint_handle endpoint)
{
    const ucp_request_param_t how = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                     .flags = UCP_EP_CLOSE_FLAG_FORCE};
    wireup_cancel(worker, endpoint);
    ucs_status_ptr_t request = ucp_ep_close_nbx(endpoint, &how);
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request);
    worker_forget(worker, endpoint);
}
