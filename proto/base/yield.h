/* Yielding, for as long as it pays.
 *
 * Among threads that wait for one another, a yield passes the core on faster than a sleep and a wake. But a
 * yield to a thread that computes gives away a whole time slice, where a sleeper would be let in as soon as
 * it is woken. So after one slow yield, a thread sleeps instead for a while. */
#pragma once

#include <sched.h>

#include "proto/base/base.h"
#include "proto/base/clock.h"

#define YIELD_SLOW (500 * MICROSECOND)
#define YIELD_BAN_MAX (100 * MILLISECOND)

/* One for each thread. Starts as zeros. */
struct yielder {
    int64_t banned_until;
};

static inline bool yield_pays(const struct yielder *yielder, int64_t now)
{
    return now >= yielder->banned_until;
}

/* The ban lasts so much longer than the yield that trying again loses a twentieth of the time at most. */
static inline void yield_core(struct yielder *yielder, int64_t now)
{
    sched_yield();
    const int64_t after = clock_now();
    if (after - now > YIELD_SLOW)
        yielder->banned_until = after + MIN(20 * (after - now), YIELD_BAN_MAX);
}
