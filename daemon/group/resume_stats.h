/* Counts the resumes of this node's groups, and logs them. */
#pragma once

#include "proto/shm/layout.h"

enum resume_cause {
    RESUME_CAUSE_PEER, /* another node asked for it */
    RESUME_CAUSE_LINK,
    RESUME_CAUSE_RESTART,
    RESUME_CAUSE_CRASH,
    RESUME_CAUSES,
};

/* As the metrics name them. */
extern const char *const resume_cause_names[RESUME_CAUSES];

/* Zero-initialize it. */
struct resume_stats {
    uint64_t counts[RESUME_CAUSES];
    int64_t paused; /* the sum of the pauses */
    int64_t last[RESUME_CAUSES]; /* when a group last resumed, or 0 */
    bool follows_crash; /* the last daemon did not exit in order */

    struct unlogged_resumes {
        uint64_t count;
        int64_t longest;
        char peer[HOST_NAME_BYTES]; /* the latest that is known */
    } unlogged[RESUME_CAUSES];
};

/* Counts one group's resume, after a pause of this length. `peer` names the other node concerned, or is NULL.
 */
void resume_stats_add(struct resume_stats *stats, int64_t pause, enum resume_cause cause, const char *peer);

/* Logs the resumes since the last call, in one line for each cause. */
void resume_stats_log(struct resume_stats *stats);

/* Returns words such as "a data link failed". */
const char *resume_cause_text(enum resume_cause cause);

/* Returns true if the cause is something on this node that should be repaired. */
static inline bool resume_cause_is_fault(enum resume_cause cause)
{
    return cause == RESUME_CAUSE_CRASH || cause == RESUME_CAUSE_LINK;
}
