/* Starts, cancels and joins the threads that run trials. Called on the main thread. */
#include "daemon/tune/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "daemon/algorithms/choice.h"
#include "daemon/clients/client.h"
#include "daemon/util/timer.h"
#include "proto/base/clock.h"

#define DURATION_MAX (60 * SECOND)

struct trial {
    struct trial *prev, *next;
    struct tuner *tuner;
    Pb__Notice *notice;
    trial_done *done;

    pthread_t thread;
    int socket; /* the rank's end */
    int own_socket; /* a duplicate of `socket`, which the thread owns and closes */
    int ended; /* an eventfd that the thread signals when it is done */
    struct event *ending;
    atomic_bool cancelled;
    struct result result;
};

bool trial_is_valid(const Pb__Trial *trial)
{
    return trial->collective < COLLECTIVE_COUNT && !collectives[trial->collective].varied &&
           collective_has_data(trial->collective) && trial->rank < trial->ranks &&
           trial->size >= trial->ranks * sizeof(float) && trial->size <= TRIAL_BYTES_MAX &&
           trial->duration <= DURATION_MAX && tuning_is_valid(trial->tuning);
}

static void trial_free(struct trial *trial)
{
    event_destroy(trial->ending);
    close_cleanup(&trial->ended);
    close_cleanup(&trial->socket);
    close_cleanup(&trial->own_socket);
    message_free(trial->notice);
    free(trial);
}
DEFINE_CLEANUP(struct trial *, trial_free)

static void *run(void *context)
{
    struct trial *trial = context;
    pthread_setname_np(pthread_self(), "colld-trial");
    rank_run(trial->notice->trial, take_fd(&trial->own_socket), &trial->cancelled, &trial->result);
    eventfd_write(trial->ended, 1);
    return NULL;
}

static void reap(struct trial *trial)
{
    pthread_join(trial->thread, NULL);
    DL_DELETE(trial->tuner->trials, trial);
    if (!trial->cancelled)
        trial->done(trial->tuner, &trial->result);
    trial_free(trial);
}

static void on_ended(UNUSED int fd, UNUSED short what, void *trial)
{
    reap(trial);
}

static int connect_rank(struct trial *trial)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return -errno;
    trial->socket = ends[1];

    const int r = client_new_internal(trial->tuner->clients, ends[0], &trial->notice->trial->tuning);
    if (r < 0)
        return r;
    trial->own_socket = fcntl(trial->socket, F_DUPFD_CLOEXEC, 0);
    return trial->own_socket < 0 ? -errno : 0;
}

int trial_start(struct tuner *tuner, Pb__Notice **notice, trial_done *done)
{
    CLEANUP(trial_free) struct trial *trial = malloc(sizeof(*trial));
    if (!trial)
        return -ENOMEM;
    *trial =
        (struct trial){.tuner = tuner, .notice = TAKE(*notice), .done = done, .socket = -1, .own_socket = -1};

    trial->ended = eventfd(0, EFD_CLOEXEC);
    if (trial->ended < 0)
        return -errno;
    trial->ending = event_new(tuner->runtime->base, trial->ended, EV_READ, on_ended, trial);
    if (!trial->ending || event_add(trial->ending, NULL) < 0)
        return -ENOMEM;

    const int r = connect_rank(trial) ?: -pthread_create(&trial->thread, NULL, run, trial);
    if (r < 0)
        return r;
    DL_APPEND(tuner->trials, trial);
    trial = NULL;
    return 0;
}

void trials_cancel(struct tuner *tuner)
{
    for (struct trial *trial = tuner->trials; trial; trial = trial->next) {
        trial->cancelled = true;
        shutdown(trial->socket, SHUT_RDWR);
    }
}

void trials_free(struct tuner *tuner)
{
    struct trial *trial, *next;
    trials_cancel(tuner);
    DL_FOREACH_SAFE(tuner->trials, trial, next)
        reap(trial);
}
