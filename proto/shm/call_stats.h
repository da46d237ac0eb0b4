/* Statistics and trace rings of finished calls, kept in the shared segment. Each has one writer, and the
 * daemon reads them only on request, so they add no cache-line traffic to a call. */
#pragma once

#include <stdatomic.h>

#include "proto/base/clock.h"
#include "proto/shm/collective.h"

#define STATUS_COUNT 11 /* of colld_status */
#define LATENCY_BUCKETS 14
#define TRACE_RING_ENTRIES 2048

struct call_stats {
    struct {
        _Atomic uint64_t calls, bytes; /* bytes of the member's larger buffer */
    } by_collective[COLLECTIVE_COUNT];
    _Atomic uint64_t latencies[LATENCY_BUCKETS], latency_sum; /* from post to retirement */
    _Atomic uint64_t failures[STATUS_COUNT];
};

/* Returns a bucket's upper bound: 1 us, 4 us and so on up to 17 s. The last bucket is unbounded. */
static inline int64_t latency_bound(unsigned bucket)
{
    return MICROSECOND << 2 * bucket;
}

/* Adds to a counter. There is only one writer, so this needs no locked instruction. */
static inline void call_stats_add(_Atomic uint64_t *count, uint64_t amount)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* One call, by clock_now. */
struct trace_ring_entry {
    uint64_t call;
    int64_t began, agreed, ended; /* only the daemon knows of the agreement */
    uint64_t bytes : 56, collective : 8;
};

/* A reader's copy of entry n is valid if `count` > n before the copy, and `count` < n + TRACE_RING_ENTRIES
 * after it. */
struct trace_ring {
    _Atomic uint64_t count;
    struct trace_ring_entry entries[TRACE_RING_ENTRIES];
};

/* Appends an entry, overwriting the oldest. Only the ring's one writer may call it. */
static inline void trace_ring_write(struct trace_ring *trace_ring, struct trace_ring_entry entry)
{
    const uint64_t count = atomic_load_explicit(&trace_ring->count, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    trace_ring->entries[count % TRACE_RING_ENTRIES] = entry;
    atomic_store_explicit(&trace_ring->count, count + 1, memory_order_release);
}
