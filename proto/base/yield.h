/* Yielding, for as long as it pays.
 *
 * Among threads that wait for one another, a yield passes the core on faster than a sleep and a wake. But a
 * yield to a thread that computes gives away a whole time slice, where a sleeper would be let in as soon as
 * it is woken. So when slow yields follow one another, a thread sleeps instead for a while. */
#pragma once

#include <sched.h>

#include "proto/base/base.h"
#include "proto/base/clock.h"

/* How long a rank yields before it sleeps: a few times what it costs to wake a sleeper on an idle core. */
#define YIELD_TIME (150 * MICROSECOND)
#define YIELD_SLOW (500 * MICROSECOND)
/* A slow yield after more quick ones than this was an accident, such as a page fault or a busy hypervisor. */
#define YIELDS_SUSPECT 16
#define YIELD_BAN_MAX (100 * MILLISECOND)

/* One for each thread. Starts as zeros. */
struct yielder {
    int64_t banned_until;
    unsigned suspect; /* of the yields to come */
};

static inline bool yield_pays(const struct yielder *yielder, int64_t now)
{
    return now >= yielder->banned_until;
}

/* `round` is how long the threads that work on the same call may keep the core. The ban lasts so much longer
 * than the yield that trying again loses a twentieth of the time at most. */
static inline void yield_core(struct yielder *yielder, int64_t now, int64_t round)
{
    sched_yield();
    const int64_t after = clock_now();
    const bool slow = after - now > YIELD_SLOW + round;

    if (slow && yielder->suspect)
        yielder->banned_until = after + MIN(20 * (after - now), YIELD_BAN_MAX);
    yielder->suspect = slow ? YIELDS_SUSPECT : yielder->suspect - (yielder->suspect > 0);
}
