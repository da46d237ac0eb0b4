/* The shim's own threads. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* Starts a joinable thread that gets none of the program's signals. Returns false if it cannot. */
static inline bool thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(thread, NULL, run, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}
