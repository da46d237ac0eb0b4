/* How ranks and data threads wait for one another: spin, then yield, then sleep. All the constants are here.
 * They were chosen on machines with two cores.
 *
 * A spin answers soonest, but is useless if the awaited thread needs this core. Among threads that wait for
 * one another, a yield hands the core over faster than a sleep and a wakeup. But a yield to a compute-bound
 * thread loses a whole time slice, whereas a sleeper runs as soon as it is woken. */
#pragma once

#include <sched.h>

#include "proto/base/base.h"
#include "proto/base/clock.h"

/* A rank's spins, which take a few microseconds: time for a peer to arrive or to finish a fragment. */
#define SPINS 400
/* A data thread's spin for a packet: a few round trips on a fast network. */
#define BUSY_POLL_TIME (40 * MICROSECOND)
#define BUSY_POLL_SKIPS_MAX 64

/* How long a rank yields on a shared core: a few times what it costs to wake a sleeper on an idle core. */
#define YIELD_TIME (150 * MICROSECOND)
/* How long it yields on a core of its own. A busy hypervisor moves virtual cores that wake one another onto
 * one physical core, where they then keep sleeping in turn. This outlasts the delays that would start
 * that. */
#define OWN_CORE_YIELD_TIME (2 * MILLISECOND)
/* How often it yields while it holds its group's lock. Each yield lets every process on the core run. */
#define LOCKED_YIELDS 4
/* How long a data thread polls a group after its last progress: over a round trip on a fast network. */
#define POLL_TIME (100 * MICROSECOND)

/* Each other process on the core adds a turn to those times. These are generous estimates of a turn, for a
 * call of one fragment and for a full window. A data thread adds at most ROUND_MAX. */
#define SHORT_TURN (60 * MICROSECOND)
#define LONG_TURN (300 * MICROSECOND)
#define ROUND_MAX (3 * MILLISECOND)

#define YIELD_SLOW (500 * MICROSECOND)
/* A slow yield after more quick ones than this was an accident, such as a page fault or a busy hypervisor. */
#define YIELDS_SUSPECT 16
#define YIELD_BAN_MAX (100 * MILLISECOND)

/* What a thread has learned from its earlier waits. Starts as zeros. */
struct waiter {
    int64_t banned_until; /* it sleeps instead of yielding until then */
    unsigned suspect; /* a slow yield among this many next ones starts a ban */
    int64_t polling_until; /* the end of the current busy poll; 0 before one, and -1 after one */
    unsigned penalty, skips; /* busy polls to skip after the next timeout, and now */
};

/* Returns true unless yielding is banned because recent yields were slow. */
static inline bool yield_pays(const struct waiter *waiter, int64_t now)
{
    return now >= waiter->banned_until;
}

/* Yields, and bans yielding if it was slow again. `round` is how long other threads in the same call may
 * keep the core. The ban lasts 20 times the slow yield, up to YIELD_BAN_MAX, to bound the cost of
 * retrying. */
static inline void yield_core(struct waiter *waiter, int64_t now, int64_t round)
{
    sched_yield();
    const int64_t after = clock_now();
    const bool slow = after - now > YIELD_SLOW + round;

    if (slow && waiter->suspect)
        waiter->banned_until = after + MIN(20 * (after - now), YIELD_BAN_MAX);
    waiter->suspect = slow ? YIELDS_SUSPECT : waiter->suspect - (waiter->suspect > 0);
}

/* Call after each poll of the network that finds nothing. Returns true if the thread should poll again
 * without yielding, since a yield would run each waiting rank for nothing. But the peer may be slow, or may
 * need this core. So each busy poll that times out doubles the number of later ones that are skipped. */
static inline bool busy_poll_continue(struct waiter *waiter, int64_t now)
{
    if (!waiter->polling_until) {
        waiter->polling_until = waiter->skips ? -1 : now + BUSY_POLL_TIME;
        waiter->skips -= waiter->skips > 0;
    } else if (waiter->polling_until > 0 && now > waiter->polling_until) {
        waiter->polling_until = -1;
        waiter->skips = waiter->penalty;
        waiter->penalty = MIN(2 * waiter->penalty + 1, BUSY_POLL_SKIPS_MAX);
    }
    return waiter->polling_until > 0;
}

/* Call after a poll that finds work. Halves the penalty if busy polling found it. */
static inline void busy_poll_end(struct waiter *waiter)
{
    if (waiter->polling_until > 0)
        waiter->penalty /= 2;
    waiter->polling_until = 0;
}
