/* A communicator's non-blocking calls that libcolld has no room for yet. */
#include "client/mpi/offload/backlog.h"

#include <utlist.h>

#include "client/mpi/base/thread.h"

void backlog_open(struct backlog *backlog, colld_group *group)
{
    *backlog = (struct backlog){.group = group, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void join_thread(struct backlog *backlog)
{
    if (backlog->thread_is_joinable)
        pthread_join(backlog->thread, NULL);
    backlog->thread_is_joinable = false;
}

void backlog_close(struct backlog *backlog)
{
    if (backlog->length)
        colld_abort(backlog->group, "MPI was finalized with calls unfinished");
    join_thread(backlog);
}

bool backlog_is_clear(struct backlog *backlog)
{
    return !backlog->length && colld_wait_for_room(backlog->group, 0) != COLLD_PENDING;
}

void backlog_advance(struct backlog *backlog, int timeout_ms)
{
    if (colld_wait_for_room(backlog->group, timeout_ms) == COLLD_PENDING)
        return;

    pthread_mutex_lock(&backlog->lock);
    while (backlog->entries && colld_wait_for_room(backlog->group, 0) != COLLD_PENDING) {
        struct backlog_entry *oldest = backlog->entries;
        DL_DELETE(backlog->entries, oldest);
        oldest->post(oldest);
        backlog->length--;
    }
    pthread_mutex_unlock(&backlog->lock);
}

static void *post_until_empty(void *context)
{
    struct backlog *backlog = context;

    for (bool runs = true; runs;) {
        backlog_advance(backlog, 100);
        pthread_mutex_lock(&backlog->lock);
        runs = backlog->thread_runs = backlog->entries != NULL;
        pthread_mutex_unlock(&backlog->lock);
    }
    return NULL;
}

/* If no thread can be started, the program's own waits and tests still post the entries. */
void backlog_add(struct backlog *backlog, struct backlog_entry *entry)
{
    pthread_mutex_lock(&backlog->lock);
    DL_APPEND(backlog->entries, entry);
    backlog->length++;
    if (!backlog->thread_runs) {
        join_thread(backlog);
        backlog->thread_is_joinable = thread_start(&backlog->thread, post_until_empty, backlog);
        backlog->thread_runs = backlog->thread_is_joinable;
    }
    pthread_mutex_unlock(&backlog->lock);
}
