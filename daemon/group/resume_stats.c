/* Counts the resumes of this node's groups, and logs them. */
#include "daemon/group/resume_stats.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/util/log.h"
#include "proto/base/clock.h"

const char *const resume_cause_names[RESUME_CAUSES] = {
    [RESUME_CAUSE_PEER] = "peer",
    [RESUME_CAUSE_RESTART] = "restart",
    [RESUME_CAUSE_CRASH] = "crash",
    [RESUME_CAUSE_LINK] = "link",
};

const char *resume_cause_text(enum resume_cause cause)
{
    static const char *const texts[RESUME_CAUSES] = {
        [RESUME_CAUSE_PEER] = "another node restarted or lost a data link",
        [RESUME_CAUSE_RESTART] = "this daemon restarted",
        [RESUME_CAUSE_CRASH] = "the last daemon crashed or was killed",
        [RESUME_CAUSE_LINK] = "a data link failed",
    };
    return texts[cause];
}

void resume_stats_add(struct resume_stats *stats, int64_t pause, enum resume_cause cause, const char *peer)
{
    if (peer)
        snprintf(stats->unlogged[cause].peer, HOST_NAME_BYTES, "%s", peer);
    stats->counts[cause]++;
    stats->paused += pause;
    stats->last[cause] = clock_now();
    stats->unlogged[cause].count++;
    stats->unlogged[cause].longest = MAX(stats->unlogged[cause].longest, pause);
}

void resume_stats_log(struct resume_stats *stats)
{
    for (enum resume_cause cause = 0; cause < RESUME_CAUSES; cause++) {
        const struct unlogged_resumes resumes = stats->unlogged[cause];
        if (resumes.count)
            log_line(resume_cause_is_fault(cause) ? LOG_WARNING : LOG_INFO,
                     "groups resumed after %s: %" PRIu64 "; the longest waited %" PRId64 " ms here%s%s",
                     resume_cause_text(cause), resumes.count, resumes.longest / MILLISECOND,
                     *resumes.peer ? "; the other node was " : "", resumes.peer);
        stats->unlogged[cause] = (struct unlogged_resumes){0};
    }
}
