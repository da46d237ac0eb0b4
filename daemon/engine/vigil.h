/* Polling the network without yielding, for as long as it pays.
 *
 * While ranks wait for a peer's answer, a yield sends the core round all of them for nothing, and the answer
 * then waits for it to come back. But the peer may be slow, or need this very core. So each vigil that is in
 * vain doubles the number that are skipped. */
#pragma once

#include "proto/base/base.h"
#include "proto/base/clock.h"

/* A few round trips on a fast network. */
#define VIGIL_TIME (40 * MICROSECOND)
#define VIGILS_SKIPPED_MAX 64

/* One for each thread. Starts as zeros. */
struct vigil {
    enum {
        VIGIL_NONE,
        VIGIL_KEPT,
        VIGIL_OVER
    } state;
    int64_t began;
    unsigned penalty, skips;
};

/* For each look that finds nothing. Says whether to look again at once. */
static inline bool vigil_keep(struct vigil *vigil, int64_t now)
{
    if (vigil->state == VIGIL_NONE) {
        vigil->state = vigil->skips ? VIGIL_OVER : VIGIL_KEPT;
        vigil->skips -= vigil->skips > 0;
        vigil->began = now;
    } else if (vigil->state == VIGIL_KEPT && now - vigil->began > VIGIL_TIME) {
        vigil->state = VIGIL_OVER;
        vigil->skips = vigil->penalty;
        vigil->penalty = MIN(2 * vigil->penalty + 1, VIGILS_SKIPPED_MAX);
    }
    return vigil->state == VIGIL_KEPT;
}

/* For a look that finds something. */
static inline void vigil_end(struct vigil *vigil)
{
    if (vigil->state == VIGIL_KEPT)
        vigil->penalty /= 2;
    vigil->state = VIGIL_NONE;
}
