/* Times a rank's calls, for its ledger and its diary.
 *
 * Reading the precise clock twice would slow the quickest calls by a fifth. So only the first few calls in
 * each tick of the coarse clock are all timed, and of the rest one stands for many. */
#pragma once

#include "proto/board/board.h"

#define TICK_BITS 22 /* 4 ms */
#define TIMED_PER_TICK 16
#define SAMPLING 251 /* a prime, so as not to fall in step with a program's loop */

struct sampler {
    int64_t tick;
    uint32_t timed, skipped;
    bool traced; /* as of the last timed call */
};

struct stopwatch {
    int64_t started;
    uint32_t weight; /* the calls that this one stands for; 0 if it is not timed */
};

/* `posted` is by board_clock. */
static inline struct stopwatch stopwatch_start(struct sampler *sampler, int64_t posted)
{
    if (sampler->tick != posted >> TICK_BITS) {
        sampler->tick = posted >> TICK_BITS;
        sampler->timed = 0;
    }
    if (sampler->timed < TIMED_PER_TICK || sampler->traced) {
        sampler->timed++;
        return (struct stopwatch){clock_now(), 1};
    }
    if (++sampler->skipped < SAMPLING)
        return (struct stopwatch){0};
    sampler->skipped = 0;
    return (struct stopwatch){clock_now(), SAMPLING};
}

/* For a call that is timed. Fills in the entry's times. */
void stopwatch_stop(struct stopwatch stopwatch, struct sampler *sampler, const struct board *board,
                    uint32_t member, struct diary_entry entry);
