/* A workload is one job whose ranks make random calls. The test starts and observes it through these
 * functions. */
#pragma once

#include "tests/chaos/rank.h"

#define HOSTS 3

/* Waits for the condition. Fails after TEST_TIMEOUT, or at once if a daemon or a rank exits unexpectedly. */
#define AWAIT(condition) \
    for (const int64_t until = clock_now() + TEST_TIMEOUT; !(condition); usleep(500)) \
        if (a_child_has_ended() || clock_now() > until) \
    fail_msg("never came true: %s", #condition)

bool a_child_has_ended(void);

struct workload {
    struct job_control control;
    struct job *job;
    rank_set all, alive;
    uint64_t checkpoints[WORKLOAD_RANKS_MAX];
};

/* Starts a job with a random number of ranks on each of `hosts` random hosts. */
struct workload *workload_start(int hosts, uint64_t *state);
/* Ends and frees a workload whose ranks are all done. Each rank checks its buffers and leaves. */
void workload_finish(struct workload *workload);
void workload_print(const struct workload *workload);

void workload_kill(struct workload *workload, int rank);

rank_set workload_on(const struct workload *workload, int node);
rank_set workload_in_call(const struct workload *workload);
rank_set workload_failed(const struct workload *workload);
rank_set workload_done(const struct workload *workload);
/* Returns the ranks that have started and finished a round of calls since the last workload_checkpoint. */
rank_set workload_progressed(const struct workload *workload);
void workload_checkpoint(struct workload *workload);

static inline bool covers(rank_set set, rank_set part)
{
    return (set & part) == part;
}
