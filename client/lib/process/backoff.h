/* One spell of waiting without progress: spin briefly, then yield, then sleep. */
#pragma once

#include "proto/base/relax.h"
#include "proto/shm/group_shm.h"

/* A few microseconds: time for a peer on another core to arrive or to finish a fragment. */
#define SPINS 400

/* Starts as zeros. */
struct backoff {
    unsigned spins;
    int64_t since; /* 0 until the spinning is over */
    uint32_t ticket; /* 0 unless the bell is armed */
    bool locked; /* the group's lock is held, so the idle callback must not run */
    bool stays_awake; /* as the idle callback last asked */
};

/* Spinning only helps if whoever is waited for has a core of its own. */
static inline bool backoff_is_crowded(const struct group_shm *shm, bool with_daemon)
{
    return shm->facts.members + with_daemon > shm->facts.cpus;
}

/* Each of these two says no once that way of waiting has stopped paying. `round` is from local_round. */

static inline bool backoff_spin(struct backoff *backoff)
{
    if (backoff->spins == SPINS)
        return false;
    backoff->spins++;
    cpu_relax();
    return true;
}

bool backoff_yield(struct backoff *backoff, int64_t now, int64_t round);

/* Returns once the shared segment may have changed, or after `longest`. The first call only arms the bell. */
void backoff_sleep(struct backoff *backoff, const struct group_shm *shm, int64_t longest);
