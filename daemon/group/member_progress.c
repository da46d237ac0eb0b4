/* Reads a member's progress from the shared segment. */
#include "daemon/group/member_progress.h"

#include "daemon/engine/op/runner.h"
#include "daemon/group/channel.h"

/* Returns true if the call needs only this member to wait for it. That can be so for a non-blocking call
 * in a node-local group. */
static bool needs_only_wait(struct progress_scan *scan, uint32_t member, uint64_t call)
{
    const struct group_shm *shm = &scan->group->shm;
    uint64_t *known = &scan->complete[call % SLOTS];
    if (!shm_is_node_local(&shm->header) || shm_slot(shm, member, call)->blocks)
        return false;

    if (*known != call && shm_first_absent(shm, call, 0) == shm->header.members &&
        !shm_call_needs_daemon(shm, call))
        *known = call;
    return *known == call;
}

/* Applies only to a member that should be at work: in a blocking call, or in a delegated one. */
static bool is_stopped(const struct group_shm *shm, uint32_t member, const struct member_progress *progress)
{
    const struct slot *slot = shm_slot(shm, member, progress->posted);
    const int64_t seen = (int64_t)load_acquire(&shm_member_area(shm, member)->last_seen);
    return (slot->blocks || shm_is_delegated(shm, progress->retired + 1)) &&
           MAX(seen, (int64_t)slot->time) < clock_now() - STOPPED_AFTER;
}

struct member_progress member_progress_of(struct progress_scan *scan, uint32_t member)
{
    const struct group *group = scan->group;
    const struct group_shm *shm = &group->shm;
    const uint64_t claimed = load_acquire(&shm_member_area(shm, member)->retired);
    const uint64_t completed = group->runner->completed, retired = MIN(claimed, UINT64_MAX / 2);
    struct member_progress progress = {.posted = retired, .retired = retired};

    while (progress.posted - retired < CALLS_IN_FLIGHT && shm_has_posted(shm, member, progress.posted + 1))
        progress.posted++;
    for (uint64_t call = MAX(retired, completed) + 1; call <= progress.posted && !progress.waits_in; call++)
        progress.waits_in = needs_only_wait(scan, member, call) ? 0 : call;
    progress.stopped = progress.posted > retired && progress.posted < group->failure.first_call &&
                       is_stopped(shm, member, &progress);
    return progress;
}

struct message_progress message_progress_of(const struct member *member)
{
    const int64_t any_rank_since = shm_member_area(&member->group->shm, member_index(member))->any_rank_since;
    struct message_progress oldest = {.since = any_rank_since > 0 ? MIN(any_rank_since, clock_now()) : NEVER};

    for (const struct member *end = NULL; (end = channel_next_end(member->client, member, end));) {
        struct progress_scan scan = {.group = end->group};
        const uint64_t call = member_progress_of(&scan, member_index(end)).waits_in;
        if (!call || call >= end->group->failure.first_call)
            continue;
        const int64_t since = (int64_t)shm_slot(&end->group->shm, member_index(end), call)->time;
        oldest.has_others |=
            oldest.since != NEVER || shm_has_posted(&end->group->shm, member_index(end), call + 1);
        if (since < oldest.since)
            oldest = (struct message_progress){since, end, call, oldest.has_others};
    }
    return oldest;
}
