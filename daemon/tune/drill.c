/* The thread of a drill's rank, as the main thread keeps it. */
#include "daemon/tune/drill.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "daemon/algorithms/choice.h"
#include "daemon/clients/client.h"
#include "proto/base/clock.h"

#define DURATION_MAX (60 * SECOND)

struct drill {
    struct drill *prev, *next;
    struct tuner *tuner;
    Pb__Notice *notice;
    drill_done *done;

    pthread_t thread;
    int socket; /* the rank's end */
    int own_socket; /* a copy of that, for the thread to close */
    int ended; /* an eventfd */
    struct event *ending;
    atomic_bool cancelled;
    struct result result;
};

bool drill_is_valid(const Pb__Drill *drill)
{
    return drill->collective < COLLECTIVE_COUNT && !collectives[drill->collective].varied &&
           collective_has_data(drill->collective) && drill->rank < drill->ranks &&
           drill->size >= drill->ranks * sizeof(float) && drill->size <= DRILL_BYTES_MAX &&
           drill->duration <= DURATION_MAX && tuning_is_valid(drill->tuning);
}

static void drill_free(struct drill *drill)
{
    if (drill->ending)
        event_free(drill->ending);
    close_cleanup(&drill->ended);
    close_cleanup(&drill->socket);
    close_cleanup(&drill->own_socket);
    message_free(drill->notice);
    free(drill);
}
DEFINE_CLEANUP(struct drill *, drill_free)

static void *run(void *context)
{
    struct drill *drill = context;
    pthread_setname_np(pthread_self(), "colld-drill");
    rank_run(drill->notice->drill, take_fd(&drill->own_socket), &drill->cancelled, &drill->result);
    eventfd_write(drill->ended, 1);
    return NULL;
}

static void reap(struct drill *drill)
{
    pthread_join(drill->thread, NULL);
    DL_DELETE(drill->tuner->drills, drill);
    if (!drill->cancelled)
        drill->done(drill->tuner, &drill->result);
    drill_free(drill);
}

static void on_ended(UNUSED int fd, UNUSED short what, void *drill)
{
    reap(drill);
}

static int connect_rank(struct drill *drill)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return -errno;
    drill->socket = ends[1];

    const int r = client_new_internal(drill->tuner->clients, ends[0], &drill->notice->drill->tuning);
    if (r < 0)
        return r;
    drill->own_socket = fcntl(drill->socket, F_DUPFD_CLOEXEC, 0);
    return drill->own_socket < 0 ? -errno : 0;
}

int drill_start(struct tuner *tuner, Pb__Notice **notice, drill_done *done)
{
    CLEANUP(drill_free) struct drill *drill = malloc(sizeof(*drill));
    if (!drill)
        return -ENOMEM;
    *drill =
        (struct drill){.tuner = tuner, .notice = TAKE(*notice), .done = done, .socket = -1, .own_socket = -1};

    drill->ended = eventfd(0, EFD_CLOEXEC);
    if (drill->ended < 0)
        return -errno;
    drill->ending = event_new(tuner->runtime->base, drill->ended, EV_READ, on_ended, drill);
    if (!drill->ending || event_add(drill->ending, NULL) < 0)
        return -ENOMEM;

    const int r = connect_rank(drill) ?: -pthread_create(&drill->thread, NULL, run, drill);
    if (r < 0)
        return r;
    DL_APPEND(tuner->drills, drill);
    drill = NULL;
    return 0;
}

void drills_cancel(struct tuner *tuner)
{
    for (struct drill *drill = tuner->drills; drill; drill = drill->next) {
        drill->cancelled = true;
        shutdown(drill->socket, SHUT_RDWR);
    }
}

void drills_free(struct tuner *tuner)
{
    struct drill *drill, *next;
    drills_cancel(tuner);
    DL_FOREACH_SAFE(tuner->drills, drill, next)
        reap(drill);
}
