/* What the board keeps of calls that are over: counts always, and times while a trace is taken. Each has one
 * writer, and the daemon reads them only when it is asked, so they cost a call no traffic between cores. */
#pragma once

#include <stdatomic.h>

#include "proto/base/clock.h"
#include "proto/board/collective.h"

#define STATUS_COUNT 11 /* of colld_status */
#define LATENCY_BUCKETS 14
#define DIARY_ENTRIES 2048

struct ledger {
    struct {
        _Atomic uint64_t calls, bytes; /* the latter of the member's larger buffer */
    } by_collective[COLLECTIVE_COUNT];
    _Atomic uint64_t latencies[LATENCY_BUCKETS], latency_sum; /* from post to retirement */
    _Atomic uint64_t failures[STATUS_COUNT];
};

/* 1 us, 4 us and so on up to 17 s. The last bucket has none. */
static inline int64_t latency_bound(unsigned bucket)
{
    return MICROSECOND << 2 * bucket;
}

/* Needs no locked instruction, with one writer. */
static inline void ledger_add(_Atomic uint64_t *count, uint64_t amount)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* One call, by clock_now. */
struct diary_entry {
    uint64_t call;
    int64_t began, agreed, ended; /* only the daemon knows of the agreement */
    uint64_t bytes : 56, collective : 8;
};

/* A ring. Entry n is whole if `count` is past n before it is read, and short of n + DIARY_ENTRIES after. */
struct diary {
    _Atomic uint64_t count;
    struct diary_entry entries[DIARY_ENTRIES];
};

static inline void diary_write(struct diary *diary, struct diary_entry entry)
{
    const uint64_t count = atomic_load_explicit(&diary->count, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    diary->entries[count % DIARY_ENTRIES] = entry;
    atomic_store_explicit(&diary->count, count + 1, memory_order_release);
}
