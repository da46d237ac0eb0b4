/* One spell of waiting without progress: spin briefly, then yield, then sleep. */
#pragma once

#include "proto/base/relax.h"
#include "proto/board/board.h"

/* A few microseconds: time for a peer on another core to arrive or to finish a fragment. */
#define SPINS 400

/* Starts as zeros. */
struct lull {
    unsigned spins;
    int64_t since; /* 0 until the spinning is over */
    uint32_t ticket; /* 0 unless the bell is armed */
    bool locked; /* the group's lock is held, so the idle callback must not run */
    bool stays_awake; /* as the idle callback last asked */
};

/* Spinning only helps if whoever is waited for has a core of its own. */
static inline bool lull_is_crowded(const struct board *board, bool with_daemon)
{
    return board->facts.members + with_daemon > board->facts.cpus;
}

/* Each of these two says no once that way of waiting has stopped paying. `round` is from local_round. */

static inline bool lull_spin(struct lull *lull)
{
    if (lull->spins == SPINS)
        return false;
    lull->spins++;
    cpu_relax();
    return true;
}

bool lull_yield(struct lull *lull, int64_t now, int64_t round);

/* Returns once the board may have changed, or after `longest`. The first call only arms the bell. */
void lull_sleep(struct lull *lull, const struct board *board, int64_t longest);
