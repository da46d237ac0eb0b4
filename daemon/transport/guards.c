/* Stand-ins for two functions of UCX's. */
#include "daemon/transport/guards.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <ucs/sys/sock.h>

#include "proto/base/base.h"
#include "proto/base/clock.h"

#define STAND_IN __attribute__((visibility("default"), used))

/* Far longer than a worker takes to wake. */
#define RESERVATION (500 * MILLISECOND)

struct reservation {
    int64_t until, fd;
};

static __typeof__(ucs_socket_send_nb) *socket_send;
static int reservations[2] = {-1, -1}; /* a pipe */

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
    if (pipe2(reservations, O_CLOEXEC) < 0 || fcntl(reservations[1], F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    const int r = -pthread_create(&thread, NULL, release_numbers, NULL);
    if (r == 0)
        pthread_detach(thread);
    return r;
}
