/* The test's side of a job of players. */
#pragma once

#include "tests/chaos/rank.h"

#define HOSTS 3

/* Fails on a hang, and at once if a daemon or a rank has ended that was not told to. */
#define AWAIT(condition) \
    for (const int64_t until = clock_now() + TEST_TIMEOUT; !(condition); usleep(500)) \
        if (a_child_has_ended() || clock_now() > until) \
    fail_msg("never came true: %s", #condition)

bool a_child_has_ended(void);

struct team {
    struct stage stage;
    struct job *job;
    rank_set all, alive;
    uint64_t marks[TEAM_RANKS_MAX];
};

/* A job with random ranks on each of `hosts` random hosts. */
struct team *team_start(int hosts, uint64_t *state);
/* For a team whose ranks are all done. Each checks its buffers, and leaves. */
void team_finish(struct team *team);
void team_print(const struct team *team);

void team_kill(struct team *team, int rank);

rank_set team_on(const struct team *team, int node);
rank_set team_inside(const struct team *team);
rank_set team_failed(const struct team *team);
rank_set team_done(const struct team *team);
/* The ranks that have made a whole round of calls, begun after the last team_mark. */
rank_set team_moved(const struct team *team);
void team_mark(struct team *team);

static inline bool covers(rank_set set, rank_set part)
{
    return (set & part) == part;
}
