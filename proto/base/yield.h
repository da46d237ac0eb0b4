/* Decides when a waiting thread should yield rather than sleep.
 *
 * Among threads that wait for one another, a yield hands the core over faster than a sleep and a wakeup.
 * But a yield to a compute-bound thread loses a whole time slice, whereas a sleeper runs as soon as it is
 * woken. So after repeated slow yields, a thread sleeps instead for a while. */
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
    unsigned suspect; /* a slow yield among this many next ones starts a ban */
};

/* Returns true unless yielding is banned because recent yields were slow. */
static inline bool yield_pays(const struct yielder *yielder, int64_t now)
{
    return now >= yielder->banned_until;
}

/* Yields, and bans yielding if it was slow again. `round` is how long other threads in the same call may
 * keep the core. The ban lasts 20 times the slow yield, up to YIELD_BAN_MAX, to bound the cost of
 * retrying. */
static inline void yield_core(struct yielder *yielder, int64_t now, int64_t round)
{
    sched_yield();
    const int64_t after = clock_now();
    const bool slow = after - now > YIELD_SLOW + round;

    if (slow && yielder->suspect)
        yielder->banned_until = after + MIN(20 * (after - now), YIELD_BAN_MAX);
    yielder->suspect = slow ? YIELDS_SUSPECT : yielder->suspect - (yielder->suspect > 0);
}
