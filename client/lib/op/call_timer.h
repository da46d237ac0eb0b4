/* Times a rank's calls, for its statistics and its trace ring.
 *
 * Reading the precise clock twice would slow the fastest calls by a fifth. So the first few calls in each
 * tick of the coarse clock are all timed, and the rest are sampled. */
#pragma once

#include "proto/shm/group_shm.h"

#define TICK_BITS 22 /* 4 ms */
#define TIMED_PER_TICK 16
#define SAMPLING 251 /* a prime, so as not to fall in step with a program's loop */

struct sampler {
    int64_t tick;
    uint32_t timed, skipped;
    bool traced; /* as of the last timed call */
};

struct call_timer {
    int64_t started;
    uint32_t weight; /* the calls that this one stands for; 0 if it is not timed */
};

/* Starts a timer, whose weight is 0 if this call is not sampled. `posted` comes from shm_clock. */
static inline struct call_timer call_timer_start(struct sampler *sampler, int64_t posted)
{
    if (sampler->tick != posted >> TICK_BITS) {
        sampler->tick = posted >> TICK_BITS;
        sampler->timed = 0;
    }
    if (sampler->timed < TIMED_PER_TICK || sampler->traced) {
        sampler->timed++;
        return (struct call_timer){clock_now(), 1};
    }
    if (++sampler->skipped < SAMPLING)
        return (struct call_timer){0};
    sampler->skipped -= SAMPLING;
    return (struct call_timer){clock_now(), SAMPLING};
}

/* Has a call that has kept waiting since `since` stand for itself alone. Otherwise a long wait would be
 * missed, or be counted SAMPLING times. */
static inline void call_timer_single_out(struct call_timer *call_timer, struct sampler *sampler,
                                         int64_t since)
{
    if (call_timer->weight == SAMPLING)
        sampler->skipped += SAMPLING - 1;
    else if (!call_timer->weight && sampler->skipped)
        sampler->skipped--;
    *call_timer = (struct call_timer){call_timer->weight ? call_timer->started : since, 1};
}

/* Adds a timed call to the member's latency histogram. During a trace, also fills in the times of `entry`
 * and writes it to the member's trace ring. */
void call_timer_stop(struct call_timer call_timer, struct sampler *sampler, const struct group_shm *shm,
                     uint32_t member, struct trace_ring_entry entry);
