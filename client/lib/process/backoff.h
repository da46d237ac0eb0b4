/* Backoff for a wait that makes no progress: spin briefly, then yield, then sleep on the futex. */
#pragma once

#include "proto/base/relax.h"
#include "proto/shm/group_shm.h"

/* A few microseconds: time for a peer on another core to arrive or to finish a fragment. */
#define SPINS 400

/* Starts as zeros. */
struct backoff {
    unsigned spins;
    int64_t since; /* 0 until the spinning is over */
    uint32_t ticket; /* from shm_arm; 0 unless the futex is armed */
    bool locked; /* the group's lock is held, so the idle callback must not run */
    bool stays_awake; /* as the idle callback last asked */
};

/* Returns true if the members, and the daemon if it takes part, outnumber the cores. Spinning is then
 * useless. */
static inline bool backoff_is_crowded(const struct group_shm *shm, bool with_daemon)
{
    return shm->facts.members + with_daemon > shm->facts.cpus;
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
