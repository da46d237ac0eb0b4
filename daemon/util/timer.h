/* libevent's timers, in nanoseconds. */
#pragma once

#include <event2/event.h>

#include "proto/base/clock.h"

/* Arms the timer to fire in `span` nanoseconds. Returns 0 or -1. */
static inline int timer_set(struct event *timer, int64_t span)
{
    const struct timeval when = clock_timeval(span);
    return evtimer_add(timer, &when);
}

/* Arms the timer likewise, unless it is armed already. */
static inline void timer_ensure(struct event *timer, int64_t span)
{
    if (!evtimer_pending(timer, NULL))
        timer_set(timer, span);
}

/* Frees a timer or any other event. Unlike event_free, it accepts NULL. */
static inline void event_destroy(struct event *event)
{
    if (event)
        event_free(event);
}
