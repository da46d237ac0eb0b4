/* What each user's ranks have done on this node since the daemon started: the statistics of groups that have
 * ended, and those on the shared segments. A rank can write anything there, which falsifies only its own
 * user's statistics.
 */
#pragma once

#include "daemon/group/group.h"
#include "daemon/status/answers.h"

/* Later users share one more, so that the number of series is bounded. */
#define USER_STATS_MAX 256

struct totals {
    uint64_t calls[COLLECTIVE_COUNT], bytes[COLLECTIVE_COUNT];
    uint64_t latencies[LATENCY_BUCKETS], latency_sum;
    uint64_t failures[STATUS_COUNT];
    uint64_t lateness;
};

void totals_add(struct totals *totals, const struct call_stats *call_stats);

struct user_stat {
    const struct account *account; /* NULL in the shared one */
    struct totals totals;
    uint64_t endings[STATUS_COUNT]; /* of groups, by what broke them; OK if their ranks just left */

    /* Only in a copy from user_stats_read. */
    uint64_t groups[GROUP_STATES], clients;
};

struct user_stats {
    size_t count;
    struct user_stat each[USER_STATS_MAX + 1];
};

int user_stats_new(struct user_stats **out);
/* Accepts NULL. */
void user_stats_free(struct user_stats *user_stats);
DEFINE_CLEANUP(struct user_stats *, user_stats_free)

/* Leaves out what inherited groups have done so far, which the last daemon has counted. */
void user_stats_exclude_inherited(struct user_stats *user_stats, const struct status *status);
/* For a group that is about to be freed. */
void user_stats_add_group(struct user_stats *user_stats, const struct group *group);

/* A copy that is up to date, or NULL if there is no memory. */
struct user_stats *user_stats_read(struct status *status);
