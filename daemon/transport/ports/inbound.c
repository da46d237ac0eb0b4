/* Accepts and authenticates incoming TCP connections. */
#include "daemon/transport/ports/inbound.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>

#include "daemon/transport/ports/handshake.h"
#include "daemon/util/descriptors.h"
#include "daemon/util/log.h"
#include "daemon/util/thread.h"
#include "proto/base/clock.h"
#include "proto/base/limit.h"

/* A worker has one port for its listener, and one for each TCP device that UCX_NET_DEVICES may give it. */
#define PORTS_MAX 256
/* Limits on callers, which are connections in mid-handshake: a fixed maximum, and one for every
 * DESCRIPTORS_PER_CALLER descriptors that RLIMIT_NOFILE allows. */
#define CALLERS_MAX 256
#define DESCRIPTORS_PER_CALLER 16
#define HANDSHAKE_TIME (1500 * MILLISECOND)

/* Sent through a port's pipe in place of a socket, to see who reads it. */
#define PROBE (-1)
#define PROBE_TIMEOUT (5 * SECOND)

struct port {
    int fd;
    int admitted[2]; /* a pipe of descriptors' numbers */
    bool is_polled; /* by UCX, through the pipe */
};

struct caller {
    struct handshake handshake;
    const struct port *port;
    int64_t deadline;
};

/* These do not change once the thread runs. */
static const struct identity *identity;
static struct port ports[PORTS_MAX];
static _Atomic size_t port_count;
static sem_t probes_taken;

/* Only the accepting thread uses these, once it runs. */
static struct caller callers[CALLERS_MAX]; /* in no order */
static size_t caller_count;
static int spare = -1; /* closed for a moment, to hang up on a caller when there is no other descriptor */

static struct port *find_port(int fd)
{
    for (size_t i = 0; i < port_count; i++)
        if (ports[i].fd == fd)
            return &ports[i];
    return NULL;
}

int inbound_add_port(int fd)
{
    if (port_count == PORTS_MAX)
        return -ENOSPC;
    struct port *port = &ports[port_count];
    *port = (struct port){.fd = fd};
    if (pipe2(port->admitted, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    port_count++;
    if (spare < 0)
        spare = eventfd(0, EFD_CLOEXEC);
    return 0;
}

void inbound_remove_port(int fd)
{
    struct port *port = find_port(fd);
    if (!port)
        return;
    close(port->admitted[0]);
    close(port->admitted[1]);
    *port = ports[--port_count];
}

int inbound_pipe_of(int port_fd)
{
    struct port *port = find_port(port_fd);
    if (!port)
        return -1;
    port->is_polled = true;
    return port->admitted[0];
}

static bool pass_to_ucx(const struct port *port, int fd)
{
    return write(port->admitted[1], &fd, sizeof(fd)) == sizeof(fd);
}

int inbound_take(int port_fd)
{
    const struct port *port = find_port(port_fd);
    int fd;
    if (!port || read(port->admitted[0], &fd, sizeof(fd)) != sizeof(fd))
        return -1;
    if (fd == PROBE)
        sem_post(&probes_taken);
    return fd;
}

const char *inbound_find_bypass(void)
{
    const struct timespec deadline = clock_timespec(clock_now() + PROBE_TIMEOUT);

    sem_init(&probes_taken, false, 0);
    for (const struct port *port = ports; port < ports + port_count; port++) {
        if (!port->is_polled)
            return "epoll_ctl";
        if (!pass_to_ucx(port, PROBE) ||
            TEMP_FAILURE_RETRY(sem_clockwait(&probes_taken, CLOCK_MONOTONIC, &deadline)) < 0)
            return "ucs_socket_accept";
    }
    return port_count ? NULL : "listen";
}

/* Closes with a TCP reset, which leaves no state in the kernel. */
static void hang_up(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = true}, sizeof(struct linger));
    close(fd);
}

static void remove_caller(struct caller *caller)
{
    *caller = callers[--caller_count];
}

static void drop_caller(struct caller *caller, const char *why)
{
    handshake_log_refusal(&caller->handshake, why);
    hang_up(caller->handshake.fd);
    remove_caller(caller);
}

/* Advances the handshake. Returns true if it is still in progress, or false if the caller has been
 * removed. */
static bool serve_caller(struct caller *caller)
{
    const enum handshake_state state = handshake_advance(&caller->handshake);
    if (state == HANDSHAKE_WAITING)
        return true;

    if (state != HANDSHAKE_PROVED || !pass_to_ucx(caller->port, caller->handshake.fd))
        close(caller->handshake.fd);
    remove_caller(caller);
    return false;
}

/* Returns the oldest caller that has not sent a valid greeting, or NULL. Only these are evicted to make
 * room. */
static struct caller *oldest_unauthenticated(void)
{
    struct caller *oldest = NULL;
    for (struct caller *caller = callers; caller < callers + caller_count; caller++)
        if (!handshake_is_greeted(&caller->handshake) && (!oldest || caller->deadline < oldest->deadline))
            oldest = caller;
    return oldest;
}

static bool is_full(void)
{
    return caller_count >= MIN(CALLERS_MAX, MAX(limit_get(RLIMIT_NOFILE) / DESCRIPTORS_PER_CALLER, 2));
}

/* Evicts unauthenticated callers as needed. Returns true if there is room for one more. */
static bool make_room(void)
{
    for (struct caller *oldest;
         (is_full() || !descriptors_suffice(DESCRIPTORS_FOR_PEER)) && (oldest = oldest_unauthenticated());)
        drop_caller(oldest, "it has not proved the cluster's key, and others are calling");
    return !is_full();
}

/* Accepts a connection and resets it. Left in the backlog, it would keep the port readable. */
static void reject_connection(const struct port *port, int error)
{
    static int64_t quiet_until;
    if (clock_now() >= quiet_until) {
        quiet_until = clock_now() + 10 * SECOND;
        log_warning("cannot take a peer's connection: %s", limit_explain(error));
    }

    close_cleanup(&spare);
    const int fd = accept4(port->fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd >= 0)
        hang_up(fd);
    else
        usleep(MILLISECOND / MICROSECOND);
    spare = eventfd(0, EFD_CLOEXEC);
}

static void accept_caller(const struct port *port)
{
    if (!make_room())
        return;

    const int fd =
        descriptors_suffice(DESCRIPTORS_FOR_PEER) ? accept4(port->fd, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
            reject_connection(port, errno);
        return;
    }

    struct caller *caller = &callers[caller_count++];
    caller->port = port;
    caller->deadline = clock_now() + HANDSHAKE_TIME;
    handshake_begin(&caller->handshake, identity, fd, ACCEPTOR);
    serve_caller(caller);
}

/* Sleeps until a socket is readable or a deadline has passed. `watched` gets the ports, and then the callers.
 * While there is no room, new callers wait in the kernel. */
static void await_events(struct pollfd *watched)
{
    const bool has_room = !is_full() || oldest_unauthenticated();
    int64_t deadline = NEVER;

    for (size_t i = 0; i < port_count; i++)
        watched[i] = (struct pollfd){has_room ? ports[i].fd : -1, POLLIN, 0};
    for (size_t i = 0; i < caller_count; i++) {
        watched[port_count + i] = (struct pollfd){callers[i].handshake.fd, POLLIN, 0};
        deadline = MIN(deadline, callers[i].deadline);
    }

    const int timeout = deadline == NEVER ? -1 : (int)howmany(MAX(deadline - clock_now(), 0), MILLISECOND);
    if (poll(watched, port_count + caller_count, timeout) < 0)
        usleep(MILLISECOND / MICROSECOND);
}

/* Each round takes one caller from each port, so a flood at one port does not starve another. */
static void *serve_ports(UNUSED void *context)
{
    static struct pollfd watched[PORTS_MAX + CALLERS_MAX];

    for (;;) {
        await_events(watched);
        /* Backwards, since the last caller takes the place of one that is removed. */
        for (size_t i = caller_count; i-- > 0;) {
            const bool waiting = !watched[port_count + i].revents || serve_caller(&callers[i]);
            if (waiting && clock_now() >= callers[i].deadline)
                drop_caller(&callers[i], "it has not proved the cluster's key in time");
        }
        for (size_t i = 0; i < port_count; i++)
            if (watched[i].revents)
                accept_caller(&ports[i]);
    }
    return NULL;
}

int inbound_start(const struct identity *self)
{
    identity = self;
    return thread_start_detached("colld-inbound", serve_ports);
}
