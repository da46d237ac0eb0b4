/* The thread that talks to the daemon about the process's record. */
#include "client/mpi/record/reporter.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "client/mpi/base/activity.h"
#include "client/mpi/base/thread.h"
#include "proto/socket/channel.h"
#include "proto/socket/locate.h"

#define RETRY_INTERVAL_MIN (250 * MILLISECOND)
#define RETRY_INTERVAL_MAX (16 * SECOND)
#define REPORT_TIMEOUT (900 * MILLISECOND)
#define REPORT_POLL_INTERVAL (5 * MILLISECOND)

static struct {
    int fd;
    Pb__Recording recording;
    char paths[2][PATH_MAX]; /* of the sockets to try; read in advance, since the program may call setenv */
    atomic_bool is_unreachable, has_reported;
} reporter;

static int connect_to_daemon(void)
{
    char tried[PATH_MAX];
    const int fd = socket_connect(reporter.paths[0], tried);
    return fd < 0 && *reporter.paths[1] ? socket_connect(reporter.paths[1], tried) : fd;
}

static void await(const struct channel *channel, short events)
{
    poll(&(struct pollfd){channel->fd, events, 0}, 1, -1);
}

/* Returns when the connection ends. Returns true if the daemon had taken the record. */
static bool serve(struct channel *channel)
{
    const Pb__Request request =
        REQUEST_OF(RECORD, .version = SOCKET_VERSION, .id = 1, .record = &reporter.recording);
    bool is_taken = false;
    int r = channel_queue(channel, &request.base, reporter.fd);

    while (r == 0 && (r = channel_flush(channel)) == -EAGAIN) {
        await(channel, POLLOUT);
        r = 0;
    }
    while (r == 0 || r == -EAGAIN) {
        CLEANUP(message_free) Pb__Reply *reply = NULL;
        CLEANUP(close) int passed_fd = -1;

        await(channel, POLLIN);
        if ((r = channel_receive(channel, &pb__reply__descriptor, &reply, &passed_fd)) < 0)
            continue;
        if (reply->result != PB__STATUS__OK)
            break;
        is_taken = true;
        if (reply->kind_case == PB__REPLY__KIND_MISMATCH) {
            dprintf(STDERR_FILENO, "colld: warning: a mismatch in %s\n", reply->mismatch);
            reporter.has_reported = true;
        }
    }
    return is_taken;
}

/* A daemon that starts later, or starts again, gets the record too. */
static void *run(UNUSED void *context)
{
    for (int64_t pause = RETRY_INTERVAL_MIN; !record->has_ended; pause = MIN(2 * pause, RETRY_INTERVAL_MAX)) {
        const int fd = connect_to_daemon();
        if (fd >= 0) {
            struct channel channel;
            reporter.is_unreachable = false;
            channel_open(&channel, fd, REQUEST_BYTES_MAX);
            pause = serve(&channel) ? RETRY_INTERVAL_MIN : pause;
            channel_close(&channel);
        }
        reporter.is_unreachable = true;

        const struct timespec span = clock_timespec(pause);
        nanosleep(&span, NULL);
    }
    close(reporter.fd);
    return NULL;
}

void reporter_start(int fd, const Pb__Recording *recording)
{
    const char *chosen = secure_getenv("COLLD_SOCKET");
    pthread_t thread;

    reporter.fd = fd;
    reporter.recording = *recording;
    snprintf(reporter.paths[0], PATH_MAX, "%s", chosen && *chosen ? chosen : SYSTEM_SOCKET);
    if (!chosen || !*chosen)
        socket_user_path(reporter.paths[1]);

    if (fd >= 0 && thread_start(&thread, run, NULL)) {
        pthread_detach(thread);
    } else {
        reporter.is_unreachable = true;
        close_cleanup(&fd);
    }
}

bool reporter_has_reported(void)
{
    return reporter.has_reported;
}

void reporter_await_report(void)
{
    const struct timespec pause = clock_timespec(REPORT_POLL_INTERVAL);
    for (const int64_t until = clock_now() + REPORT_TIMEOUT;
         !reporter.has_reported && !reporter.is_unreachable && clock_now() < until;)
        nanosleep(&pause, NULL);
}
