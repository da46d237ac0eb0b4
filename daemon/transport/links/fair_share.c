/* Weighted fair sharing of the network among users. */
#include "daemon/transport/links/fair_share.h"

#include <errno.h>
#include <utlist.h>

#include "proto/base/clock.h"

/* The budget is the number of bytes delivered in this time. It grows if acknowledgements return faster than
 * that. */
#define QUEUE_TIME (3 * MILLISECOND)
#define PERIOD (20 * MILLISECOND)
#define BUDGET_MIN (256 * KIB)
/* A user's window is sent in this many chunks or more, so that it stays nearly full. */
#define CHUNKS 4
#define CHUNK_BYTES_MIN (4 * KIB)
#define CUT_MAX 0.75
/* How much of an error in one period is corrected in the next. */
#define CORRECTION 0.15
/* If every user in rebalance has a cut, as a lone user may, their windows grow by this factor in each
 * period. */
#define RECOVERY 1.02

struct inflight {
    struct inflight *prev, *next;
    struct share *share;
    size_t bytes;
    uint64_t mark;
};

void share_enter(struct share *share)
{
    if (share->groups++ == 0)
        share->sharing->users++;
}

void share_exit(struct share *share)
{
    if (--share->groups == 0)
        share->sharing->users--;
}

size_t share_allow(struct share *share, size_t bytes, bool first_to_peer)
{
    const uint64_t budget = share->sharing->budget, weights = share->sharing->weights;
    const uint64_t due = MAX(budget, BUDGET_MIN) * share->weight / MAX(weights, share->weight);
    const uint64_t window = (uint64_t)((double)due * (1 - share->cut));
    const uint64_t chunk = MAX(window / CHUNKS, CHUNK_BYTES_MIN), undelivered = share->undelivered;

    /* The window may be overshot by half a chunk, so that it is full on average. */
    if (undelivered + MIN(bytes, chunk) / 2 <= window)
        return MIN(bytes, chunk);
    atomic_store_explicit(&share->held_back, true, memory_order_relaxed);
    return first_to_peer ? MIN(bytes, CHUNK_BYTES_MIN) : 0;
}

/* Equal windows may not give equal bandwidth, because a call has limited data ready and the kernel queues
 * a limited amount for each connection. So this compares the users who were held back or always had data
 * in flight. It shrinks the window of any that got more than its share. */
static void rebalance(struct share *backlogged)
{
    double delivered = 0, weights = 0, most_kept = 1 / RECOVERY;

    for (const struct share *share = backlogged; share; share = share->next_active) {
        delivered += (double)share->delivered;
        weights += share->weight;
    }
    for (struct share *share = backlogged; share; share = share->next_active) {
        const double excess = (double)share->delivered / share->weight / (delivered / weights) - 1;
        share->kept = (1 - share->cut) * (1 - CORRECTION * MIN(excess, 1));
        most_kept = MAX(most_kept, share->kept);
    }
    for (struct share *share = backlogged; share; share = share->next_active) {
        share->cut = (float)MIN(1 - share->kept / most_kept, CUT_MAX);
        share->delivered = 0;
    }
}

static void end_period(struct sharing *sharing, int64_t now)
{
    struct share *backlogged = NULL, *next;
    uint64_t delivered = 0, weights = 0;

    for (struct share *share = TAKE(sharing->active); share; share = next) {
        next = share->next_active;
        delivered += share->delivered;
        weights += share->weight;
        const bool was_drained = atomic_exchange(&share->was_drained, false);
        if (atomic_exchange(&share->held_back, false) || !was_drained)
            LL_PREPEND2(backlogged, share, next_active);
        else
            share->delivered = 0;
    }
    rebalance(backlogged);
    sharing->budget = (sharing->budget + delivered * QUEUE_TIME / (uint64_t)(now - sharing->began)) / 2;
    sharing->weights = weights;
    sharing->began = now;
}

static void measure(struct share *share, size_t bytes)
{
    struct sharing *sharing = share->sharing;

    pthread_mutex_lock(&sharing->lock);
    const int64_t now = clock_now();
    if (now - sharing->began >= PERIOD)
        end_period(sharing, now);
    if (!share->delivered)
        LL_PREPEND2(sharing->active, share, next_active);
    share->delivered += MAX(bytes, 1);
    pthread_mutex_unlock(&sharing->lock);
}

int inflight_add(struct inflight **inflight, struct share *share, size_t bytes, uint64_t mark)
{
    struct inflight *entry = malloc(sizeof(*entry));
    if (!entry)
        return -ENOMEM;
    *entry = (struct inflight){.share = share, .bytes = bytes, .mark = mark};
    share->undelivered += bytes;
    DL_APPEND(*inflight, entry);
    return 0;
}

bool inflight_has(const struct inflight *inflight, const struct share *share)
{
    const struct inflight *entry;
    DL_SEARCH_SCALAR(inflight, entry, share, share);
    return entry;
}

static void inflight_free(struct inflight **inflight, struct inflight *entry)
{
    if (atomic_fetch_sub(&entry->share->undelivered, entry->bytes) == entry->bytes)
        entry->share->was_drained = true;
    DL_DELETE(*inflight, entry);
    free(entry);
}

void inflight_ack(struct inflight **inflight, uint64_t first, uint64_t last)
{
    struct inflight *entry, *next;
    DL_FOREACH_SAFE(*inflight, entry, next) {
        if (entry->mark >= first && entry->mark <= last) {
            measure(entry->share, entry->bytes);
            inflight_free(inflight, entry);
        }
    }
}

void inflight_drop(struct inflight **inflight)
{
    while (*inflight)
        inflight_free(inflight, *inflight);
}
