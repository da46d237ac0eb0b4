/* Closes descriptors that came from clients, on a thread of its own. */
#include "daemon/util/async_close.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/util/fd_store.h"
#include "daemon/util/log.h"
#include "daemon/util/thread.h"
#include "proto/base/base.h"
#include "proto/base/clock.h"

/* A pipe of descriptor numbers. The thread lasts as long as the process. */
static int queue[2] = {-1, -1};

static void on_alarm(UNUSED int signal)
{
}

/* A signal interrupts a blocked close, and the file is still closed. The timer repeats, because its first
 * signal may arrive before the close begins. */
static void *close_all(UNUSED void *context)
{
    const struct itimerspec repeating = {{0, MILLISECOND}, {0, MILLISECOND}}, disarmed = {0};
    struct sigevent notification = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, ._sigev_un._tid = gettid()};
    timer_t alarm;
    const bool has_alarm = timer_create(CLOCK_MONOTONIC, &notification, &alarm) == 0;
    if (!has_alarm)
        log_warning("cannot limit how long a client's descriptor takes to close: %s", strerror(errno));

    int fds[256];
    for (ssize_t got; (got = read(queue[0], fds, sizeof(fds))) > 0;) {
        /* Wait until the service manager has dropped its copies. If it made the last close, it would be
         * the one to block. */
        store_flush();
        if (has_alarm)
            timer_settime(alarm, 0, &repeating, NULL);
        for (size_t i = 0; i < (size_t)got / sizeof(*fds); i++)
            close(fds[i]);
        if (has_alarm)
            timer_settime(alarm, 0, &disarmed, NULL);
    }
    return NULL;
}

int async_close_start(void)
{
    if (sigaction(SIGURG, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL) < 0 ||
        pipe2(queue, O_CLOEXEC) < 0 || fcntl(queue[1], F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    return thread_start_detached("colld-discard", close_all);
}

/* If the thread is so far behind that the pipe is full, the descriptor stays open. */
void async_close(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){0}, sizeof(struct linger));
    UNUSED const ssize_t queued = write(queue[1], &fd, sizeof(fd));
}
