/* The process's record, and each thread's entry in it. */
#include "client/mpi/base/activity.h"

#include <pthread.h>

#include "proto/base/memfd.h"

static struct mpi_record unshared;
static pthread_key_t owner; /* releases a thread's entry when it ends */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_taken[RECORD_THREADS];

struct mpi_record *record = &unshared;
_Thread_local struct recorded_thread *activity_own;

static void release(void *entry)
{
    struct recorded_thread *thread = entry;

    thread->function = FUNCTION_NONE;
    activity_own = &unshared.threads[RECORD_THREADS - 1];
    pthread_mutex_lock(&lock);
    is_taken[thread - record->threads] = false;
    pthread_mutex_unlock(&lock);
}

int activity_share_record(void)
{
    CLEANUP(close) int fd = memfd_sealed("colld-mpi-record", sizeof(*record));
    void *memory = NULL;

    const int r = fd < 0 ? fd : -pthread_key_create(&owner, release) ?: memfd_map(fd, sizeof(*record), &memory);
    if (r < 0)
        return r;
    record = memory;
    activity_own = NULL;
    return take_fd(&fd);
}

struct recorded_thread *activity_claim(void)
{
    uint32_t index = 0;

    pthread_mutex_lock(&lock);
    while (index < RECORD_THREADS && is_taken[index])
        index++;
    activity_own = &unshared.threads[RECORD_THREADS - 1];
    if (record != &unshared && index < RECORD_THREADS) {
        activity_own = &record->threads[index];
        activity_own->function = FUNCTION_NONE;
        is_taken[index] = true;
        record->thread_count = MAX(record->thread_count, index + 1);
        pthread_setspecific(owner, activity_own);
    }
    pthread_mutex_unlock(&lock);
    return activity_own;
}
