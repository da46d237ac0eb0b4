/* A rank's wait, by the policy of proto/base/waiting.h. It sleeps on the futex of the shared segment. */
#pragma once

#include "proto/base/relax.h"
#include "proto/base/waiting.h"
#include "proto/shm/group_shm.h"

/* Starts as zeros. */
struct backoff {
    unsigned spins, yields;
    int64_t since; /* 0 until the spinning is over */
    uint32_t ticket; /* from shm_arm; 0 unless the futex is armed */
    bool locked; /* the group's lock is held, so the wait is short and runs no idle callback */
    bool stays_awake; /* as the idle callback last asked */
};

/* Returns true if the members, and the daemon if it takes part, outnumber the cores. Spinning is then
 * useless. */
static inline bool backoff_is_crowded(const struct group_shm *shm, bool with_daemon)
{
    return shm->header.members + with_daemon > shm->header.cpus;
}

/* Spins once. Returns false instead after SPINS spins. */
static inline bool backoff_spin(struct backoff *backoff)
{
    if (backoff->spins == SPINS)
        return false;
    backoff->spins++;
    cpu_relax();
    return true;
}

/* Yields the core once, and may run the idle callback. Returns false instead if it is time to sleep.
 * `round` comes from local_round_time. */
bool backoff_yield(struct backoff *backoff, int64_t now, int64_t round);

/* Alternate calls arm the futex and sleep on it, so the caller must check its condition between them. A
 * sleep ends when the shared segment may have changed, or after `longest` at most. */
void backoff_sleep(struct backoff *backoff, const struct group_shm *shm, int64_t longest);
