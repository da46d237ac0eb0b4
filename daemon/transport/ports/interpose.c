/* Interposed libc and libucs functions. */
#include "daemon/transport/ports/interpose.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <ucs/sys/sock.h>

#include "daemon/transport/host/ucx.h"
#include "daemon/transport/ports/inbound.h"
#include "daemon/transport/ports/outbound.h"
#include "daemon/util/log.h"
#include "daemon/util/thread.h"
#include "proto/base/clock.h"

/* Far longer than a worker takes to wake. */
#define RESERVATION (500 * MILLISECOND)

/* Not in every version of UCX, nor in its public headers. */
int ucs_netlink_is_best_route(int if_index, const struct sockaddr *remote);

struct reservation {
    int64_t until, fd;
};

__typeof__(epoll_ctl) *real_epoll_ctl;
static __typeof__(listen) *real_listen;
static __typeof__(ucs_socket_send_nb) *real_socket_send;
static __typeof__(ucs_socket_sendv_nb) *real_socket_sendv;
static __typeof__(ucs_socket_server_init) *real_server_init;
static __typeof__(ucs_sockaddr_get_ifname) *real_get_ifname;
static __typeof__(ucs_netif_get_addr) *real_get_addr;
static __typeof__(ucs_netif_is_active) *real_is_active;

/* These are copies, because UCX may call in until the process ends, and the daemon wipes its key before
 * that. */
static struct identity identity;
static struct devices devices;

static int reservations[2] = {-1, -1}; /* a pipe */

_Thread_local const struct sockaddr_storage *interpose_dial_source;
static _Thread_local enum interpose_mode thread_mode;

/* What has become of the probe's dial. */
static struct {
    int probe_fd; /* -1 until ucs_socket_connect has got it */
    bool probe_closed;
} seen = {.probe_fd = -1};

/* The whole process calls the interposed listen and epoll_ctl, so the real ones are needed before main. */
__attribute__((constructor)) static void find_libc_functions(void)
{
    real_epoll_ctl = dlsym(RTLD_NEXT, "epoll_ctl");
    real_listen = dlsym(RTLD_NEXT, "listen");
}

/* The handshake */

INTERPOSED int listen(int fd, int n)
{
    const int r = thread_mode == INTERPOSE_RUNNING ? 0 : inbound_add_port(fd);
    if (r < 0) {
        errno = -r;
        return -1;
    }
    return thread_mode == INTERPOSE_PROBING ? 0 : real_listen(fd, n);
}

INTERPOSED int epoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
    const int port_pipe = thread_mode == INTERPOSE_RUNNING ? -1 : inbound_pipe_of(fd);
    if (port_pipe < 0)
        return outbound_defer_poll(epfd, op, fd, event) ? 0 : real_epoll_ctl(epfd, op, fd, event);

    /* A UCX that never reads the pipe would spin on it for as long as the probe waits. */
    if (event && thread_mode == INTERPOSE_PROBING)
        event->events |= EPOLLONESHOT;
    return real_epoll_ctl(epfd, op, port_pipe, event);
}

#define UNACKNOWLEDGED_MS_MAX 1000

/* BBR paces each burst by timers, at the rate that it has seen between bursts. That can halve the speed of a
 * large call. Reno is the one algorithm that every process may choose. */
static void avoid_pacing(int fd)
{
    char name[16] = "";
    if (getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof(name) - 1}) == 0 &&
        strncmp(name, "bbr", 3) == 0)
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
}

/* After an outage, TCP's retries back off for about as long again. A connection that fails instead is
 * replaced as soon as the network is back. The connection also fails if its peer reads nothing for that long,
 * which costs only a resume. */
static void limit_retries(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(unsigned){UNACKNOWLEDGED_MS_MAX}, sizeof(unsigned));
}

/* It never fails, since UCX would then close the port for good. */
INTERPOSED ucs_status_t ucs_socket_accept(int fd, struct sockaddr *addr, socklen_t *length_ptr,
                                          int *accept_fd)
{
    CLEANUP(close) int admitted = inbound_take(fd);
    if (admitted < 0 || getpeername(admitted, addr, length_ptr) < 0)
        return UCS_ERR_NO_PROGRESS;
    avoid_pacing(admitted);
    limit_retries(admitted);
    *accept_fd = take_fd(&admitted);
    return UCS_OK;
}

/* The kernel would pick the device's first address, which a peer's firewall may not know. This fails, and
 * does no harm, if UCX has bound the socket itself. */
static void bind_to_source(int fd)
{
    const struct sockaddr *source = (const struct sockaddr *)interpose_dial_source;
    if (source && setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int)) == 0)
        (void)!bind(fd, source, socket_address_bytes(source));
}

INTERPOSED ucs_status_t ucs_socket_connect(int fd, const struct sockaddr *dest_addr)
{
    if (thread_mode == INTERPOSE_PROBING) {
        seen.probe_fd = fd;
        return UCS_ERR_UNREACHABLE;
    }
    bind_to_source(fd);
    avoid_pacing(fd);
    limit_retries(fd);
    return outbound_dial(fd, dest_addr) == 0 ? UCS_INPROGRESS : UCS_ERR_UNREACHABLE;
}

/* Addresses */

static const struct device *device_named(const char *name)
{
    for (uint32_t rail = 0; rail < devices.count; rail++)
        if (strcmp(devices.each[rail].name, name) == 0)
            return &devices.each[rail];
    return strcmp(devices.own.name, name) == 0 ? &devices.own : NULL;
}

/* UCX would listen at a device's first address, while peers dial the one that they know. */
INTERPOSED ucs_status_t ucs_netif_get_addr(const char *if_name, sa_family_t af, struct sockaddr *saddr,
                                           struct sockaddr *netmask)
{
    const struct device *device = if_name ? device_named(if_name) : NULL;
    const ucs_status_t status = real_get_addr(if_name, af, saddr, netmask);
    struct sockaddr_storage address;
    socklen_t length;

    if (!device || !address_to_socket(&device->address, &address, &length) || address.ss_family != af)
        return status;
    ((struct sockaddr_in *)&address)->sin_port = 0;
    if (saddr)
        memcpy(saddr, &address, length);
    return UCS_OK;
}

/* UCX would skip a device whose addresses all have labels, or are all link-local. */
INTERPOSED int ucs_netif_is_active(const char *if_name, sa_family_t af)
{
    return device_named(if_name) || real_is_active(if_name, af);
}

/* UCX would find no device for 127.0.0.2, and would take a label such as eth0:1 for the device's name. */
INTERPOSED ucs_status_t ucs_sockaddr_get_ifname(int fd, char *ifname_str, size_t max_strlen)
{
    const struct address local = address_of_local_end(fd);
    const struct device *device = strcmp(devices.own.address.host, local.host) == 0 ? &devices.own : NULL;

    for (uint32_t rail = 0; !device && rail < devices.count; rail++)
        if (strcmp(devices.each[rail].address.host, local.host) == 0)
            device = &devices.each[rail];
    if (!device)
        return real_get_ifname(fd, ifname_str, max_strlen);
    snprintf(ifname_str, max_strlen, "%s", device->name);
    return UCS_OK;
}

/* UCX would treat 127.0.0.1 specially, and not let it reach 127.0.0.2. */
INTERPOSED int ucs_sockaddr_is_inaddr_loopback(UNUSED const struct sockaddr *addr)
{
    return false;
}

/* Later versions of UCX use an interface only for peers that are routed through it, which leaves out an
 * address on lo. A worker has one interface, and so no better choice. */
INTERPOSED int ucs_netlink_is_best_route(UNUSED int if_index, UNUSED const struct sockaddr *remote)
{
    return true;
}

/* Aborts and stuck ports */

/* Over TCP, UCX acknowledges a put or get with a message, and aborts if that write fails because the peer
 * has just died. So a write to a reset connection is reported as a success. The next read detects the
 * loss. */
INTERPOSED ucs_status_t ucs_socket_send_nb(int fd, const void *data, size_t *length_p)
{
    const size_t length = *length_p;
    const ucs_status_t status = real_socket_send(fd, data, length_p);
    if (status != UCS_ERR_CONNECTION_RESET)
        return status;
    *length_p = length;
    return UCS_OK;
}

/* If the write of a zero-copy send fails, UCX 1.13 completes that send twice, and aborts. So this reports a
 * success too, and shuts the socket down so that the next read detects the loss. */
INTERPOSED ucs_status_t ucs_socket_sendv_nb(int fd, struct iovec *iov, size_t iov_cnt, size_t *length_p)
{
    const ucs_status_t status = real_socket_sendv(fd, iov, iov_cnt, length_p);
    if (status == UCS_OK || status == UCS_ERR_NO_PROGRESS)
        return status;

    shutdown(fd, SHUT_RDWR);
    *length_p = 0;
    for (size_t i = 0; i < iov_cnt; i++)
        *length_p += iov[i].iov_len;
    return UCS_OK;
}

/* While a worker is busy, UCX queues its events by descriptor number. UCX 1.13 aborts if the number has
 * been reused by another worker when the event is handled (openucx/ucx#9942). So this closes the
 * connection now, but keeps its number taken for a while. That also keeps a stale event away from a socket
 * in mid-handshake. Sockets without a port are closed normally: UCX opens many just to query a device, and
 * they never have events. */
static void close_and_reserve(int fd)
{
    const struct reservation reservation = {clock_now() + RESERVATION, fd};
    if (!address_of_local_end(fd).port || dup3(reservations[0], fd, O_CLOEXEC) < 0 ||
        write(reservations[1], &reservation, sizeof(reservation)) < 0)
        close(fd);
}

INTERPOSED void ucs_close_fd(int *fd_p)
{
    if (*fd_p < 0)
        return;
    if (thread_mode == INTERPOSE_PROBING && *fd_p == seen.probe_fd)
        seen.probe_closed = true;
    if (thread_mode != INTERPOSE_RUNNING)
        inbound_remove_port(*fd_p);
    outbound_forget(*fd_p);
    if (thread_mode == INTERPOSE_RUNNING)
        close_and_reserve(take_fd(fd_p));
    else
        close(take_fd(fd_p));
}

static void *release_numbers(UNUSED void *context)
{
    struct reservation next;
    while (TEMP_FAILURE_RETRY(read(reservations[0], &next, sizeof(next))) == sizeof(next)) {
        const struct timespec until = clock_timespec(next.until);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        close((int)next.fd);
    }
    return NULL;
}

/* UCX would leave each port of its TCP transport unusable for a minute after the daemon has ended, so a run
 * of restarts would use data_ports up. */
INTERPOSED ucs_status_t ucs_socket_server_init(const struct sockaddr *saddr, socklen_t socklen, int backlog,
                                               int silent_bind, UNUSED int reuse_addr, int *listen_fd)
{
    return real_server_init(saddr, socklen, backlog, silent_bind, true, listen_fd);
}

/* Startup */

static int refuse_ucx(const char *what, const char *function)
{
    log_error(
        "opening no port: UCX %s %s %s, so colld cannot keep callers without the cluster's key away from "
        "it; use an unmodified, shared build of UCX 1.13 or 1.22",
        ucx_version(), what, function);
    return -ENOTSUP;
}

static int find_ucx_functions(void)
{
    void *replaced;
    const struct {
        const char *name;
        void *pointer;
    } functions[] = {
        {"ucs_close_fd", &replaced},
        {"ucs_netif_get_addr", &real_get_addr},
        {"ucs_netif_is_active", &real_is_active},
        {"ucs_sockaddr_get_ifname", &real_get_ifname},
        {"ucs_socket_accept", &replaced},
        {"ucs_socket_connect", &replaced},
        {"ucs_socket_send_nb", &real_socket_send},
        {"ucs_socket_sendv_nb", &real_socket_sendv},
        {"ucs_socket_server_init", &real_server_init},
    };

    for (size_t i = 0; i < LENGTH(functions); i++) {
        void *found = dlsym(RTLD_NEXT, functions[i].name);
        if (!found)
            return refuse_ucx("has no function", functions[i].name);
        memcpy(functions[i].pointer, &found, sizeof(found));
    }
    return 0;
}

int interpose_start(const struct identity *self, const struct devices *own_devices)
{
    identity = *self;
    devices = *own_devices;
    const int r = find_ucx_functions();
    if (r < 0)
        return r;
    if (pipe2(reservations, O_CLOEXEC) < 0 || fcntl(reservations[1], F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    return thread_start_detached("colld-reserve", release_numbers) ?: outbound_start(&identity);
}

void interpose_set_mode(enum interpose_mode mode)
{
    thread_mode = mode;
}

int interpose_check_probe(void)
{
    const char *bypassed = seen.probe_fd < 0    ? "ucs_socket_connect"
                           : !seen.probe_closed ? "ucs_close_fd"
                                                : inbound_find_bypass();
    return bypassed ? refuse_ucx("bypasses colld's wrapper of", bypassed) : 0;
}

int interpose_serve_ports(void)
{
    return inbound_start(&identity);
}
