/* How users share the network.
 *
 * What has been handed to the kernel leaves in order, so fairness lies in how much is handed over. All users
 * together may have a few milliseconds' worth undelivered, which is then the longest that a small message
 * waits. Each has its weight's part of that, and so gets about the same part of the rate, whichever threads
 * and peers it uses. A user who is alone on the network is not held back at all. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "proto/base/base.h"

/* One for the daemon. */
struct sharing {
    _Atomic unsigned users; /* with groups that span nodes */
    _Atomic uint64_t budget, weights; /* bytes, and whom they are divided among */

    pthread_mutex_t lock; /* for the period that is being measured */
    int64_t began;
    struct share *active; /* a list of those that have delivered in it */
};

#define SHARING_INIT \
    { \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

/* One for each user. Its owner sets the first two fields. */
struct share {
    struct sharing *sharing;
    _Atomic uint32_t weight;
    unsigned groups; /* the main thread's */
    _Atomic uint64_t undelivered;
    _Atomic float cut; /* the part of its window that it does without; see even_out */
    _Atomic bool held_back, ran_dry; /* in this period, like the rest */
    uint64_t delivered;
    double kept;
    struct share *next_active;
};

/* For the main thread, as a group that spans nodes begins and ends. */
void share_enter(struct share *share);
void share_exit(struct share *share);

static inline bool share_is_contested(const struct share *share)
{
    return atomic_load_explicit(&share->sharing->users, memory_order_relaxed) > 1;
}

/* How much of `bytes` may be sent now. A user with nothing undelivered to a peer may always send it a little,
 * so it waits neither for a peer that has stalled nor for another thread. */
size_t share_allow(struct share *share, size_t bytes, bool first_to_peer);

/* A link keeps a list of the shared bytes that it has yet to deliver. */
struct loan;

/* `mark` names the loan to loans_repay. Returns 0 or -ENOMEM. */
int loans_add(struct loan **loans, struct share *share, size_t bytes, uint64_t mark);
bool loans_include(const struct loan *loans, const struct share *share);
/* Those with marks from `first` to `last` have been delivered. */
void loans_repay(struct loan **loans, uint64_t first, uint64_t last);
void loans_write_off(struct loan **loans);
