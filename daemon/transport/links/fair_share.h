/* Weighted fair sharing of the network among users.
 *
 * The kernel sends bytes in the order it got them, so fairness depends on limiting the bytes in flight.
 * All users together have a budget of a few milliseconds of traffic, which also bounds the wait of a small
 * message. Each user's window is a part of that budget, in proportion to its weight. So it gets about that
 * part of the bandwidth, whichever threads and peers it uses. A user who is alone is not limited. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "proto/base/base.h"

/* One for the daemon. */
struct sharing {
    _Atomic unsigned users; /* with groups that span nodes */
    _Atomic uint64_t budget, weights; /* bytes in flight for all, and the sum of active users' weights */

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
    unsigned groups; /* its multi-node groups; main thread only */
    _Atomic uint64_t undelivered;
    _Atomic float cut; /* the fraction taken off its window; see rebalance */
    _Atomic bool held_back, was_drained; /* these and the fields below cover the current period */
    uint64_t delivered;
    double kept;
    struct share *next_active;
};

/* Counts one more multi-node group for this user. Main thread only. */
void share_enter(struct share *share);

/* Undoes one share_enter. Main thread only. */
void share_exit(struct share *share);

/* Returns true if more than one user has multi-node groups. Any thread may call it. */
static inline bool share_is_contended(const struct share *share)
{
    return atomic_load_explicit(&share->sharing->users, memory_order_relaxed) > 1;
}

/* Returns how much of `bytes` the user may send now. `first_to_peer` means that it has nothing in flight
 * to this peer. It may then always send a little, so that a stalled peer or another thread cannot block
 * it. */
size_t share_allow(struct share *share, size_t bytes, bool first_to_peer);

/* Bytes in flight that count against a user's window. Each link has a list of them. */
struct inflight;

/* Counts `bytes` against the user's window. `mark` identifies the entry to inflight_ack. Returns 0 or
 * -ENOMEM. */
int inflight_add(struct inflight **inflight, struct share *share, size_t bytes, uint64_t mark);

/* Returns true if the list has an entry of this user's. */
bool inflight_has(const struct inflight *inflight, const struct share *share);

/* Frees the entries with marks from `first` to `last` inclusive, and counts their bytes as delivered. */
void inflight_ack(struct inflight **inflight, uint64_t first, uint64_t last);

/* Frees all entries without counting them as delivered, after the link has closed. */
void inflight_drop(struct inflight **inflight);
