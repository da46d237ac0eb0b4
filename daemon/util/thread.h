/* Threads that last as long as the process. */
#pragma once

#include <pthread.h>

/* Runs `run(NULL)` on a new detached thread. `name` has at most 15 characters. Returns 0 or -errno. */
static inline int thread_start_detached(const char *name, void *(*run)(void *))
{
    pthread_t thread;
    const int r = pthread_create(&thread, NULL, run, NULL);
    if (r != 0)
        return -r;
    pthread_setname_np(thread, name);
    return -pthread_detach(thread);
}
