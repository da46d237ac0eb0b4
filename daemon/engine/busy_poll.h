/* Polling the network without yielding, for as long as it pays.
 *
 * While ranks wait for a peer's answer, a yield sends the core round all of them for nothing, and the answer
 * then waits for it to come back. But the peer may be slow, or need this very core. So each busy poll that is
 * in vain doubles the number that are skipped. */
#pragma once

#include "proto/base/base.h"
#include "proto/base/clock.h"

/* A few round trips on a fast network. */
#define BUSY_POLL_TIME (40 * MICROSECOND)
#define VIGILS_SKIPPED_MAX 64

/* One for each thread. Starts as zeros. */
struct busy_poll {
    enum {
        BUSY_POLL_NONE,
        BUSY_POLL_KEPT,
        BUSY_POLL_OVER
    } state;
    int64_t began;
    unsigned penalty, skips;
};

/* For each look that finds nothing. Says whether to look again at once. */
static inline bool busy_poll_keep(struct busy_poll *busy_poll, int64_t now)
{
    if (busy_poll->state == BUSY_POLL_NONE) {
        busy_poll->state = busy_poll->skips ? BUSY_POLL_OVER : BUSY_POLL_KEPT;
        busy_poll->skips -= busy_poll->skips > 0;
        busy_poll->began = now;
    } else if (busy_poll->state == BUSY_POLL_KEPT && now - busy_poll->began > BUSY_POLL_TIME) {
        busy_poll->state = BUSY_POLL_OVER;
        busy_poll->skips = busy_poll->penalty;
        busy_poll->penalty = MIN(2 * busy_poll->penalty + 1, VIGILS_SKIPPED_MAX);
    }
    return busy_poll->state == BUSY_POLL_KEPT;
}

/* For a look that finds something. */
static inline void busy_poll_end(struct busy_poll *busy_poll)
{
    if (busy_poll->state == BUSY_POLL_KEPT)
        busy_poll->penalty /= 2;
    busy_poll->state = BUSY_POLL_NONE;
}
