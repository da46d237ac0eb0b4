/* Per-user call statistics for this node, since the daemon started. They are the saved totals of ended
 * groups plus the counters in the shared segments of live groups. A rank can write anything to those
 * counters, but that falsifies only its own user's statistics. */
#pragma once

#include "daemon/group/group.h"
#include "daemon/status/answers.h"

/* Users beyond this many share one extra entry, so that the number of metric series is bounded. */
#define USER_STATS_MAX 256

/* Calls are counted by collective, and then as sends and as receives. */
enum {
    TOTAL_SENDS = COLLECTIVE_COUNT,
    TOTAL_RECEIVES,
    TOTAL_KINDS
};

struct totals {
    uint64_t calls[TOTAL_KINDS], bytes[TOTAL_KINDS];
    uint64_t latencies[LATENCY_BUCKETS], latency_sum;
    uint64_t failures[STATUS_COUNT];
    uint64_t lateness;
};

/* Adds one rank's counters to `totals`. */
void totals_add(struct totals *totals, const struct call_stats *stats);

struct user_stat {
    const struct account *account; /* NULL in the shared overflow entry */
    struct totals totals;
    uint64_t endings[STATUS_COUNT]; /* ended groups, by failure status; OK if their ranks just left */

    /* Only in a copy from user_stats_read. */
    uint64_t groups[GROUP_STATES], clients;
    uint64_t join_failures[STATUS_COUNT];
};

/* Zero-initialize it. */
struct user_stats {
    size_t count;
    struct user_stat each[USER_STATS_MAX + 1];
};

/* Subtracts the current counters of groups inherited at a restart, since the previous daemon counted
 * those. */
void user_stats_exclude_inherited(struct user_stats *stats, const struct status *status);

/* Saves the final counters of a group that is about to be freed. */
void user_stats_add_group(struct user_stats *stats, const struct group *group);

/* Returns a copy that includes the live groups, or NULL if out of memory. The caller frees it. */
struct user_stats *user_stats_read(struct status *status);
