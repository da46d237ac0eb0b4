/* Monotonic time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

static inline int64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* Up to a few milliseconds behind clock_now, and several times cheaper. */
static inline int64_t clock_coarse(void)
{
    return clock_read(CLOCK_MONOTONIC_COARSE);
}

static inline struct timeval clock_timeval(int64_t span)
{
    return (struct timeval){.tv_sec = span / SECOND, .tv_usec = span % SECOND / MICROSECOND};
}

static inline struct timespec clock_timespec(int64_t span)
{
    return (struct timespec){.tv_sec = span / SECOND, .tv_nsec = span % SECOND};
}
