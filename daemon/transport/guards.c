/* Stand-ins for functions of UCX's. */
#include "daemon/transport/guards.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <ucs/sys/sock.h>

#include "daemon/log.h"
#include "proto/base/base.h"
#include "proto/base/clock.h"

#define STAND_IN __attribute__((visibility("default"), used))

/* Far longer than a worker takes to wake. */
#define RESERVATION (500 * MILLISECOND)

struct reservation {
    int64_t until, fd;
};

static __typeof__(ucs_socket_send_nb) *socket_send;
static __typeof__(ucs_socket_server_init) *server_init;
static __typeof__(ucs_sockaddr_get_ifname) *get_ifname;
static int reservations[2] = {-1, -1}; /* a pipe */
static int spare = -1; /* given up for a moment when there is no other descriptor */
static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;

/* Over TCP, UCX answers a put or a get by a message, and aborts if that cannot be written because the peer
 * has just gone. Here such a write succeeds, as it would have a moment earlier, and the next read finds the
 * loss. */
STAND_IN ucs_status_t ucs_socket_send_nb(int fd, const void *data, size_t *length_p)
{
    const size_t length = *length_p;
    const ucs_status_t status = socket_send(fd, data, length_p);
    if (status != UCS_ERR_CONNECTION_RESET)
        return status;
    *length_p = length;
    return UCS_OK;
}

/* An event that comes while a worker is busy is queued by the number of its descriptor. UCX 1.13 aborts if
 * that has been closed and given to another worker by the time that the first looks (openucx/ucx#9942). So
 * the socket closes now, but its number stays taken for a while. */
STAND_IN void ucs_close_fd(int *fd_p)
{
    const struct reservation reservation = {clock_now() + RESERVATION, *fd_p};
    if (*fd_p < 0)
        return;
    if (dup3(reservations[0], *fd_p, O_CLOEXEC) < 0 ||
        write(reservations[1], &reservation, sizeof(reservation)) < 0)
        close(*fd_p);
    *fd_p = -1;
}

/* UCX would leave each port of its TCP transport unusable for a minute after the daemon has ended, so a run
 * of restarts would use data_ports up. */
STAND_IN ucs_status_t ucs_socket_server_init(const struct sockaddr *saddr, socklen_t socklen, int backlog,
                                             int silent_bind, UNUSED int reuse_addr, int *listen_fd)
{
    return server_init(saddr, socklen, backlog, silent_bind, true, listen_fd);
}

static void spare_lend(void)
{
    pthread_mutex_lock(&spare_lock);
    if (spare >= 0)
        close(spare);
}

/* If another thread has taken its number meanwhile, there is none until a later loan finds one. */
static void spare_reclaim(void)
{
    spare = fcntl(reservations[0], F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&spare_lock);
}

/* Hangs up on a caller, or failing that pauses, since the port stays readable. */
static void turn_away(int listening, int error)
{
    static int64_t quiet_until;

    spare_lend();
    const int caller = accept4(listening, NULL, NULL, SOCK_CLOEXEC);
    if (caller >= 0) {
        setsockopt(caller, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
        close(caller);
    }
    const bool quiet = clock_now() < quiet_until;
    if (!quiet)
        quiet_until = clock_now() + 10 * SECOND;
    spare_reclaim();

    if (!quiet)
        log_warning("cannot take a peer's connection: %s", strerror(error));
    if (caller < 0)
        usleep(MILLISECOND / MICROSECOND);
}

/* When accept fails, UCX closes the port of its TCP transport for good, and spins on that of a listener. Here
 * it finds that nobody has called. */
STAND_IN ucs_status_t ucs_socket_accept(int fd, struct sockaddr *addr, socklen_t *length_ptr, int *accept_fd)
{
    *accept_fd = accept4(fd, addr, length_ptr, SOCK_CLOEXEC);
    if (*accept_fd >= 0)
        return UCS_OK;
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
        turn_away(fd, errno);
    return UCS_ERR_NO_PROGRESS;
}

/* This needs a descriptor for a moment. If it fails in a dial, UCX reports nothing at all. */
STAND_IN ucs_status_t ucs_sockaddr_get_ifname(int fd, char *ifname_str, size_t max_strlen)
{
    spare_lend();
    const ucs_status_t status = get_ifname(fd, ifname_str, max_strlen);
    spare_reclaim();
    return status;
}

static void *release_numbers(UNUSED void *context)
{
    struct reservation next;
    while (TEMP_FAILURE_RETRY(read(reservations[0], &next, sizeof(next))) == sizeof(next)) {
        const struct timespec until = {next.until / SECOND, next.until % SECOND};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        close((int)next.fd);
    }
    return NULL;
}

int guards_start(void)
{
    pthread_t thread;

    socket_send = dlsym(RTLD_NEXT, "ucs_socket_send_nb");
    server_init = dlsym(RTLD_NEXT, "ucs_socket_server_init");
    get_ifname = dlsym(RTLD_NEXT, "ucs_sockaddr_get_ifname");
    if (pipe2(reservations, O_CLOEXEC) < 0 || fcntl(reservations[1], F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    spare = fcntl(reservations[0], F_DUPFD_CLOEXEC, 0);
    const int r = -pthread_create(&thread, NULL, release_numbers, NULL);
    if (r == 0)
        pthread_detach(thread);
    return r;
}
