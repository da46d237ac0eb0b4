/* The callback that keeps a caller's other work moving while it waits. */
#include "client/lib/process/idle.h"

#include <pthread.h>

#include "client/lib/process/connection.h"

#define IDLE_INTERVAL MILLISECOND

static struct {
    pthread_mutex_t lock; /* keeps `callback` and `context` consistent */
    void (*_Atomic callback)(void *);
    void *context;
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool stays_awake, is_exempt;

/* The thread that held the lock at the fork does not exist in the child. */
static void reset_lock(void)
{
    pthread_mutex_init(&idle.lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, reset_lock);
}

void colld_set_idle(void (*callback)(void *context), void *context)
{
    pthread_mutex_lock(&idle.lock);
    idle.callback = callback;
    idle.context = context;
    pthread_mutex_unlock(&idle.lock);
}

void colld_stay_awake(void)
{
    stays_awake = true;
}

void idle_exempt_thread(void)
{
    is_exempt = true;
}

int64_t idle_run(void)
{
    if (!idle.callback || is_exempt)
        return LIVENESS_INTERVAL;

    pthread_mutex_lock(&idle.lock);
    void (*const callback)(void *) = idle.callback;
    void *const context = idle.context;
    pthread_mutex_unlock(&idle.lock);

    stays_awake = false;
    if (callback)
        callback(context);
    return stays_awake ? 0 : IDLE_INTERVAL;
}
