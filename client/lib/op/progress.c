/* The progress engine for a rank's calls. */
#include "client/lib/op/progress.h"

#include <stdio.h>

#include "client/lib/op/failure.h"
#include "client/lib/op/lending.h"
#include "client/lib/op/request.h"
#include "client/lib/op/staging.h"

static void wake_daemon(struct colld_group *group)
{
    const uint32_t sleep_seq = shm_daemon_sleep_seq(&group->shm);
    if (sleep_seq && sleep_seq != group->rung) {
        group->rung = sleep_seq;
        doorbell_ring(group->doorbell, group->handle);
    }
}

/* Each member checks after a fence, so the last to post sees all the posts. Reading them all would make a
 * call quadratic in a large group, so its members count their arrivals instead. */
static bool has_posted_last(const struct group_shm *shm, uint64_t number)
{
    const bool counts = !path_lends_every_call(&shm->header);
    if (counts && !shm_count_arrival(shm, number))
        return false;

    atomic_thread_fence(memory_order_seq_cst);
    return shm_has_sleepers(shm) && (counts || shm_first_absent(shm, number, 0) == shm->header.members);
}

/* A call cannot start until all have posted, so only the last member to post wakes anyone. */
void progress_announce(struct colld_group *group, const struct path *path, bool waits)
{
    const struct group_shm *shm = &group->shm;

    /* Such a member reads the posts while it waits, and wakes the others then. */
    if (waits && path_lends_every_call(&shm->header))
        return;
    if (!has_posted_last(shm, group->posted))
        return;
    if (path->lending)
        shm_wake_for_posts(shm, group->posted);
    if (!path->lending || shm_needs_daemon(shm, group->posted))
        wake_daemon(group);
}

static void retire(struct colld_request *request, colld_status status, const char *cause)
{
    const struct group_shm *shm = &request->group->shm;
    const struct completion *completion = shm_completion(shm, request->number);
    const bool completed = load_acquire(&completion->call) == request->number;
    group_retire(request->group, request, request->number,
                 completed ? completion->first_post : shm_first_post(shm, request->number));
    member_end(&request->group->work);
    request_finish(request, status, cause);
}

static void retire_mismatched(struct colld_request *request, const struct sig_check *found)
{
    const struct group_shm *shm = &request->group->shm;
    struct sig_check shown = *found;
    shown.common.rank = group_shown_rank(request->group, shown.common.rank);
    shown.odd.rank = group_shown_rank(request->group, shown.odd.rank);

    const struct sig_check *sig_check = &shown;
    const struct sig_sample *odd = sig_check->odd.votes ? &sig_check->odd : &sig_check->common;
    char rank[RANK_TEXT_BYTES], complaint[CAUSE_BYTES], cause[ERROR_BYTES];

    rank_describe(odd->rank, odd->pid, shm_node_name(shm, odd->node), rank);
    if (odd->signature.fault == FAULT_PAIR) {
        char receiver[RANK_TEXT_BYTES];
        rank_describe(sig_check->common.rank, sig_check->common.pid,
                      shm_node_name(shm, sig_check->common.node), receiver);
        pair_describe_mismatch(sig_check, receiver, complaint, sizeof(complaint));
    } else {
        signature_describe_mismatch(&odd->signature, &sig_check->common, shm->header.size, complaint,
                                    sizeof(complaint));
    }
    snprintf(cause, sizeof(cause), "%s %s", rank, complaint);
    retire(request, COLLD_ERR_MISMATCH, cause);
}

static bool all_have_posted(struct colld_group *group, uint64_t number)
{
    group->arrived = shm_first_absent(&group->shm, number, group->arrived);
    return group->arrived == group->shm.header.members;
}

static bool is_streamed(const struct colld_request *request)
{
    return request->args.staging && request->args.staging->is_streamed;
}

/* Decides who does the work. A mismatch that the members detect without the daemon ends the call here.
 * Returns false if it must first wait for more posts. */
static bool begin(struct colld_request *request)
{
    struct colld_group *group = request->group;
    const struct group_shm *shm = &group->shm;
    enum reduce_mode reduce_mode = request->path.reduce_mode;
    bool with_daemon = false;

    if (request->path.lending) {
        if (!all_have_posted(group, request->number))
            return false;
        shm_wake_for_posts(shm, request->number);
        const bool asked = shm_call_needs_daemon(shm, request->number);
        with_daemon = asked || shm->header.nodes > 1;

        const struct sig_check sig_check = shm_check_signatures(shm, request->number);
        if (!sig_check_agreed(&sig_check) && !with_daemon) {
            retire_mismatched(request, &sig_check);
            return true;
        }
        if (asked || !sig_check_agreed(&sig_check))
            reduce_mode = REDUCE_BY_DAEMON;
    }

    const struct signature nothing = {0};
    const bool moves_data = !request->args.signature.fault;
    local_call_begin(&group->work.call, request->number, moves_data ? &request->args.signature : &nothing);
    if (is_streamed(request))
        staging_describe(request->args.staging, &group->work);
    lending_begin(request, reduce_mode);
    if (with_daemon)
        wake_daemon(group);
    request->begun = true;
    return true;
}

static bool step_member(struct colld_request *request, bool with_daemon)
{
    struct member_work *work = &request->group->work;
    if (!is_streamed(request))
        return member_step(work);

    staging_admit(request->args.staging, work);
    const bool moved = member_step(work);
    staging_release(request->args.staging, work, with_daemon);
    return moved;
}

static bool advance(struct colld_request *request)
{
    struct colld_group *group = request->group;
    const struct group_shm *shm = &group->shm;
    const bool with_daemon = group->work.reduce_mode == REDUCE_BY_DAEMON || shm->header.nodes > 1;
    if (with_daemon && shm_is_delegated(shm, request->number))
        return lending_take_over(request);

    const bool moved = step_member(request, with_daemon);
    if (moved && member_publishes_marks(&group->work)) {
        atomic_thread_fence(memory_order_seq_cst);
        if (shm_futex_is_armed(shm) && member_unblocks_others(&group->work))
            shm_wake(shm);
        if (with_daemon)
            wake_daemon(group);
    }

    if (with_daemon) {
        const struct completion *completion = shm_completion(shm, request->number);
        if (load_acquire(&completion->call) != request->number)
            return moved;
        if (!completion->agreed) {
            retire_mismatched(request, &completion->sig_check);
            return true;
        }
    }
    if (!member_is_done(&group->work))
        return moved;

    /* The daemon starts no later call until every member has retired one that it delegated. */
    const bool daemon_waits = group->work.delegation && group->posted > request->number;
    retire(request, COLLD_OK, NULL);
    if (daemon_waits) {
        atomic_thread_fence(memory_order_seq_cst);
        wake_daemon(group);
    }
    return true;
}

bool progress_step(struct colld_group *group)
{
    struct colld_request *oldest = group->unfinished;
    if (oldest && (oldest->begun ? advance(oldest) : begin(oldest)))
        return true;
    if (group->failure || !shm_has_failed(&group->shm, group->retired + 1))
        return false;

    failure_accept(group);
    return true;
}

void progress_drain(struct colld_group *group)
{
    while (progress_step(group))
        continue;
}
