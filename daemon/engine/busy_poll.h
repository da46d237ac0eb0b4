/* Adaptive busy polling: decides when a data thread polls the network without yielding its core.
 *
 * While ranks wait for a peer's answer, a yield runs each of them for nothing and delays the answer. But
 * the peer may be slow, or may need this same core. So each busy poll that times out doubles the number of
 * later ones that are skipped. */
#pragma once

#include "proto/base/base.h"
#include "proto/base/clock.h"

/* A few round trips on a fast network. */
#define BUSY_POLL_TIME (40 * MICROSECOND)
#define BUSY_POLL_SKIPS_MAX 64

/* One per thread. Zero-initialize it. */
struct busy_poll {
    enum {
        BUSY_POLL_NONE,
        BUSY_POLL_ACTIVE,
        BUSY_POLL_OVER
    } state;
    int64_t began;
    unsigned penalty, skips;
};

/* Call after each poll that finds no work. Returns true if the thread should poll again without yielding. */
static inline bool busy_poll_continue(struct busy_poll *busy_poll, int64_t now)
{
    if (busy_poll->state == BUSY_POLL_NONE) {
        busy_poll->state = busy_poll->skips ? BUSY_POLL_OVER : BUSY_POLL_ACTIVE;
        busy_poll->skips -= busy_poll->skips > 0;
        busy_poll->began = now;
    } else if (busy_poll->state == BUSY_POLL_ACTIVE && now - busy_poll->began > BUSY_POLL_TIME) {
        busy_poll->state = BUSY_POLL_OVER;
        busy_poll->skips = busy_poll->penalty;
        busy_poll->penalty = MIN(2 * busy_poll->penalty + 1, BUSY_POLL_SKIPS_MAX);
    }
    return busy_poll->state == BUSY_POLL_ACTIVE;
}

/* Call after a poll that finds work. Halves the penalty if busy polling found it. */
static inline void busy_poll_end(struct busy_poll *busy_poll)
{
    if (busy_poll->state == BUSY_POLL_ACTIVE)
        busy_poll->penalty /= 2;
    busy_poll->state = BUSY_POLL_NONE;
}
