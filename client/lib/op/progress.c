/* The progress engine for a rank's calls. */
#include "client/lib/op/progress.h"

#include <stdio.h>

#include "client/lib/op/failure.h"
#include "client/lib/op/request.h"

static void wake_daemon(struct colld_group *group)
{
    const uint32_t nap = shm_daemon_sleep_seq(&group->shm);
    if (nap && nap != group->rung) {
        group->rung = nap;
        doorbell_ring(group->doorbell, group->handle);
    }
}

/* Members tend to arrive in order, so the search begins with the next. */
static bool others_have_posted(const struct group_shm *shm, uint32_t self, uint64_t number)
{
    return shm_first_absent(shm, number, self + 1) == shm->facts.members &&
           shm_first_absent(shm, number, 0) == shm->facts.members;
}

/* A call cannot start until all have posted, so only a member that sees all the posts wakes anyone. Each
 * checks after a fence, so the last to post does see them all. */
void progress_announce(struct colld_group *group, uint64_t number)
{
    const struct group_shm *shm = &group->shm;

    atomic_thread_fence(memory_order_seq_cst);
    if (!shm_has_sleepers(shm) || !others_have_posted(shm, group->part.member, number))
        return;
    if (shm_is_node_local(shm))
        shm_wake_for_posts(shm, number);
    if (shm_needs_daemon(shm, number))
        wake_daemon(group);
}

bool progress_watches_posts(const struct colld_request *request)
{
    return local_uses_lending(&request->group->shm, &request->order.signature);
}

static void retire(struct colld_request *request, colld_status status, const char *cause)
{
    const struct group_shm *shm = &request->group->shm;
    const struct outcome *outcome = shm_outcome(shm, request->number);
    const bool concluded = load_acquire(&outcome->call) == request->number;
    group_retire(request->group, request, request->number,
                 concluded ? outcome->first_post : shm_first_post(shm, request->number));
    request_finish(request, status, cause);
}

static void retire_mismatched(struct colld_request *request, const struct sig_check *sig_check)
{
    const struct group_shm *shm = &request->group->shm;
    const struct sig_sample *odd = sig_check->odd.votes ? &sig_check->odd : &sig_check->common;
    char rank[RANK_TEXT_BYTES], complaint[CAUSE_BYTES], cause[ERROR_BYTES];

    rank_describe(odd->rank, odd->pid, shm_node_name(shm, odd->node), rank);
    if (odd->signature.fault == FAULT_PAIR) {
        char receiver[RANK_TEXT_BYTES];
        rank_describe(sig_check->common.rank, sig_check->common.pid,
                      shm_node_name(shm, sig_check->common.node), receiver);
        pair_describe_mismatch(sig_check, receiver, complaint, sizeof(complaint));
    } else {
        signature_describe_mismatch(&odd->signature, &sig_check->common, shm->facts.size, complaint,
                                    sizeof(complaint));
    }
    snprintf(cause, sizeof(cause), "%s %s", rank, complaint);
    retire(request, COLLD_ERR_MISMATCH, cause);
}

static bool all_have_posted(struct colld_group *group, uint64_t number)
{
    group->arrived = shm_first_absent(&group->shm, number, group->arrived);
    return group->arrived == group->shm.facts.members;
}

/* Decides who does the work. A mismatch that the members detect without the daemon ends the call here.
 * Returns false if it must first wait for more posts. */
static bool begin(struct colld_request *request)
{
    struct colld_group *group = request->group;
    const struct group_shm *shm = &group->shm;
    bool may_lend = progress_watches_posts(request);

    if (may_lend) {
        if (!all_have_posted(group, request->number))
            return false;
        shm_wake_for_posts(shm, request->number);
        const bool with_daemon = shm_needs_daemon(shm, request->number);
        if (with_daemon)
            wake_daemon(group);

        const struct sig_check sig_check = shm_check_signatures(shm, request->number);
        may_lend = sig_check_agreed(&sig_check);
        if (!may_lend && !with_daemon) {
            retire_mismatched(request, &sig_check);
            return true;
        }
    }

    const struct signature nothing = {0};
    const bool moves_data = !request->order.signature.fault;
    local_call_begin(&group->part.call, request->number, moves_data ? &request->order.signature : &nothing);
    member_begin(&group->part, may_lend ? local_reduce_mode(&group->part.call) : REDUCE_BY_DAEMON,
                 request->input, request->output, request->order.blocks);
    request->begun = true;
    return true;
}

static bool advance(struct colld_request *request)
{
    struct colld_group *group = request->group;
    const struct group_shm *shm = &group->shm;
    const bool with_daemon = group->part.reduce_mode == REDUCE_BY_DAEMON || shm->facts.nodes > 1;

    const bool moved = member_step(&group->part);
    if (moved && member_publishes_marks(&group->part)) {
        atomic_thread_fence(memory_order_seq_cst);
        if (shm_futex_is_armed(shm) && member_unblocks_others(&group->part))
            shm_wake(shm);
        if (with_daemon)
            wake_daemon(group);
    }

    if (with_daemon) {
        const struct outcome *outcome = shm_outcome(shm, request->number);
        if (load_acquire(&outcome->call) != request->number)
            return moved;
        if (!outcome->agreed) {
            retire_mismatched(request, &outcome->sig_check);
            return true;
        }
    }
    if (!member_is_done(&group->part))
        return moved;
    retire(request, COLLD_OK, NULL);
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
