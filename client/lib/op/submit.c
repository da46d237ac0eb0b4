/* Submits a call and, if it is blocking, waits for it. */
#include "client/lib/op/submit.h"

#include <errno.h>
#include <stdio.h>
#include <utlist.h>

#include "client/lib/op/early_return.h"
#include "client/lib/op/failure.h"
#include "client/lib/op/fastpath.h"
#include "client/lib/op/placement.h"
#include "client/lib/op/progress.h"
#include "client/lib/op/request.h"
#include "client/lib/op/staging.h"
#include "client/lib/op/stream_queue.h"
#include "client/lib/op/wait.h"
#include "proto/base/limit.h"

/* Moves the spare request to the unfinished list, to track the call that was just posted. make_room
 * reserved that request, and it holds the call's arguments. */
static struct colld_request *track(struct colld_group *group, const struct placement *placement)
{
    struct colld_request *request = group->spare;

    LL_DELETE(group->spare, request);
    request->number = group->posted;
    request->input = request->path.detaches ? NULL : placement_copied_buffer(request, INPUT);
    request->output = request->path.detaches ? NULL : placement_copied_buffer(request, OUTPUT);
    request->bounce = placement->bounce;
    request->released = request->begun = false;
    request->waited = request->last_waited = 0;
    request->status = COLLD_PENDING;
    DL_APPEND(group->unfinished, request);
    *(request->path.detaches ? &group->last_detached : &group->last_attached) = request->number;
    return request;
}

/* An invalid call still takes a slot. The other ranks then fail too, instead of hanging or matching their
 * call with this rank's next. This rank does not wait for them. */
static void take_slot(struct colld_group *group, struct placement *placement)
{
    placement->blocking = false;
    placement_post(placement, group, &group->spare->args);
    track(group, placement);
}

/* Releases what the spare request has taken for a call that will move no data. */
static void release_buffers(struct colld_request *spare)
{
    memory_release(&spare->hold);
    staging_put(TAKE(spare->args.staging));
}

static colld_status post_fault(struct colld_group *group, struct placement *placement, colld_status status)
{
    const struct coll_args *args = &group->spare->args;
    const char *detail =
        status == COLLD_ERR_ARGUMENT && args->signature.fault != FAULT_GPU ? "" : colld_last_error();
    char rank[RANK_TEXT_BYTES], complaint[CAUSE_BYTES], cause[ERROR_BYTES];

    release_buffers(group->spare);
    if (status == COLLD_ERR_NO_DAEMON) {
        failure_lose_daemon(group, "has gone, or does not answer");
        return call_fail(group, signature_name(&args->signature), group->posted + 1, group->failure,
                         group->cause);
    }

    take_slot(group, placement);
    member_describe(group, group->work.member, rank);
    signature_describe_mismatch(&args->signature, NULL, group->shm.header.size, complaint, sizeof(complaint));
    snprintf(cause, sizeof(cause), "%s %s%s%s", rank, complaint, *detail ? ": " : "", detail);
    return call_fail(group, signature_name(&args->signature), group->posted, status, cause);
}

/* Fails a call that is made on a group that has failed. */
static colld_status refuse(struct colld_group *group, enum collective collective)
{
    return call_fail(group, collective_name(collective), group->posted + 1, group->failure, group->cause);
}

static bool slots_are_full(const struct colld_group *group)
{
    return group->posted - group->retired >= group->shm.header.calls_in_flight;
}

static bool reserve_request(struct colld_group *group, enum collective collective)
{
    if (!group->spare && (group->spare = calloc(1, sizeof(*group->spare))))
        group->spare->group = group;

    struct colld_request *spare = group->spare;
    if (!spare || !collectives[collective].varied || spare->table)
        return spare;
    spare->table = calloc((size_t)SIDES * group->shm.header.size, sizeof(*spare->table));
    return spare->table;
}

/* Ensures a free slot and a spare request, or else fails the group. */
static void make_room(struct colld_group *group, enum collective collective, bool blocking)
{
    failure_check(group);
    /* Waiting for half of the slots lets ranks that share a core take turns less often. */
    if (!group->failure && slots_are_full(group) && blocking)
        wait_for_calls(group, group->posted - group->shm.header.calls_in_flight / 2);
    else if (!group->failure && slots_are_full(group) && group->unfinished->path.detaches)
        wait_for_calls(group, group->unfinished->number);
    if (slots_are_full(group) || shm_has_failed(&group->shm, group->posted + 1))
        progress_drain(group);
    if (group->failure)
        return;

    if (slots_are_full(group))
        failure_give_up(group, COLLD_ERR_LIMIT,
                        "posted more than %u calls that have not finished (calls_in_flight in colld.conf)",
                        group->shm.header.calls_in_flight);
    else if (!reserve_request(group, collective))
        failure_give_up(group, COLLD_ERR_SYSTEM, "ran out of memory: %s", limit_explain(ENOMEM));
}

/* The root of a scatter takes its own block from its input. */
static void detach(struct colld_group *group, const struct placement *placement)
{
    const struct coll_args *args = &group->spare->args;
    const size_t own = args->buffers[OUTPUT] ? args_bytes(args, OUTPUT) : 0;

    if (own)
        memcpy(args->buffers[OUTPUT], (const uint8_t *)args->buffers[INPUT] + group->rank * own, own);
    group_count_call(group, group->spare, group->posted);
    memory_release(&group->spare->hold);
    track(group, placement);
}

static colld_status run_blocking(struct colld_group *group, const struct placement *placement)
{
    struct colld_request *spare = group->spare;

    if (group->unfinished)
        early_return_make_room(group);
    if (group->failure) {
        release_buffers(spare);
        colld_free(placement->bounce.memory);
        return refuse(group, spare->args.signature.collective);
    }

    placement_post(placement, group, &spare->args);
    if (spare->path.detaches) {
        detach(group, placement);
    } else if (spare->path.fast && !placement->read_in_place && !group->unfinished && !spare->args.staging &&
               fastpath_finish(group, &spare->args)) {
        memory_release(&spare->hold);
    } else {
        struct colld_request *request = track(group, placement);
        wait_for_calls(group, request->number);
        return request_collect(request);
    }
    return COLLD_OK;
}

/* Posts the call that is in the spare request. An attended call takes the path of a blocking one, unless an
 * earlier call may still use the windows. */
static colld_status submit_spare(struct colld_group *group, const struct hold *earlier, bool attended,
                                 colld_request **request)
{
    struct placement placement = {.blocking =
                                      !request || (attended && !group->unfinished && !group->returns_early),
                                  .earlier = earlier};

    const colld_status status = placement_choose(&placement, group, &group->spare->args);
    if (status != COLLD_OK)
        return post_fault(group, &placement, status);
    if (!request)
        return run_blocking(group, &placement);

    placement_post(&placement, group, &group->spare->args);
    *request = track(group, &placement);
    group->references++;
    return COLLD_OK;
}

/* Waits for another thread's blocking call. A blocking call also waits for the earlier calls, except
 * detached ones, because it may use the windows. `hold` keeps its buffers valid if they are freed
 * meanwhile. */
static void await_turn(struct colld_group *group, bool blocking, void *const buffers[SIDES],
                       struct hold *hold)
{
    *hold = (struct hold){0};
    memory_hold(hold, buffers, (const size_t[SIDES]){0}, NULL);
    group_await_unblocked(group);
    failure_check(group);
    if (blocking)
        wait_for_calls(group, group->last_attached);
}

/* A thread's state between begin_submit() and end_submit(). */
struct submit_scope {
    struct hold *earlier; /* NULL unless it had to wait its turn */
    struct hold storage;
};

static inline void end_submit(struct colld_group *group, const struct submit_scope *scope)
{
    group_unlock(group);
    if (scope->earlier)
        memory_forget(scope->earlier);
}

/* On success the caller holds the group's lock, and must call end_submit(). */
static inline colld_status begin_submit(struct colld_group *group, enum collective collective, bool blocking,
                                        void *const buffers[SIDES], struct submit_scope *scope)
{
    colld_status status = group_lock(group);
    if (status != COLLD_OK)
        return status;

    scope->earlier = group->blocked || (blocking && group->unfinished &&
                                        (group->retired < group->last_attached || slots_are_full(group)))
                         ? &scope->storage
                         : NULL;
    if (scope->earlier)
        await_turn(group, blocking, buffers, scope->earlier);
    make_room(group, collective, blocking);
    if (!group->failure)
        return COLLD_OK;
    status = refuse(group, collective);
    end_submit(group, scope);
    return status;
}

/* Reuses the spare request's checked arguments if the user's are the same as last time. A v form is never
 * reused, because the contents of its count arrays may have changed. */
static void check_args(const struct colld_group *group, const struct user_args *user_args)
{
    struct colld_request *spare = group->spare;
    if (spare->repeatable && !spare->args.signature.fault &&
        memcmp(&spare->user_args, user_args, sizeof(*user_args)) == 0)
        return;

    coll_args_make(&spare->args, user_args, group->rank, group->shm.header.size, spare->table);
    spare->user_args = *user_args;
    spare->repeatable = !collectives[user_args->collective].varied;
}

static colld_status run_queued(struct stream_call *call)
{
    if (call->handle.args.signature.fault == FAULT_FORFEIT)
        return colld_forfeit(call->handle.group);
    return submit_prepared(call->handle.group, &call->handle.args, NULL);
}

/* Takes one of `user_args` and `args`. */
__attribute__((cold)) static colld_status submit_to_queue(colld_group *group,
                                                          const struct user_args *user_args,
                                                          const struct coll_args *args,
                                                          colld_request **request)
{
    colld_request *queued = NULL;
    const colld_status status = stream_queue_add(
        group, user_args, args, (struct stream_action){.run = run_queued}, request ?: &queued);
    return queued ? stream_queue_wait(queued->stream_call, NEVER, NULL) : status;
}

static colld_status submit_from(colld_group *group, const struct user_args *user_args, const void *caller,
                                bool attended, enum residence residence, colld_request **request)
{
    if (stream_queue_takes_call(group, false))
        return submit_to_queue(group, user_args, NULL, request);

    struct submit_scope scope;
    colld_status status =
        begin_submit(group, user_args->collective, !request, (void *const *)user_args->buffers, &scope);
    if (status != COLLD_OK)
        return status;

    if (caller)
        call_site_set(&shm_member_area(&group->shm, group->work.member)->site, caller);
    check_args(group, user_args);
    group->spare->args.residence = residence;
    status = submit_spare(group, scope.earlier, attended, request);
    end_submit(group, &scope);
    return status;
}

colld_status submit_request(colld_group *group, const struct user_args *user_args, bool attended,
                            enum residence residence, colld_request **request)
{
    return submit_from(group, user_args, NULL, attended, residence, request);
}

colld_status submit(colld_group *group, const struct user_args *user_args, const void *caller,
                    colld_request **request)
{
    return submit_from(group, user_args, caller, request && wait_is_promised(), NOT_SURVEYED, request);
}

colld_status submit_prepared(colld_group *group, const struct coll_args *args, colld_request **request)
{
    if (stream_queue_takes_call(group, false))
        return submit_to_queue(group, NULL, args, request);

    struct submit_scope scope;
    colld_status status = begin_submit(group, args->signature.collective, !request, args->buffers, &scope);
    if (status != COLLD_OK)
        return status;

    group->spare->args = *args;
    group->spare->repeatable = false;
    coll_args_move_extents(&group->spare->args, group->shm.header.size, group->spare->table);
    status = submit_spare(group, scope.earlier, request && wait_is_promised(), request);
    end_submit(group, &scope);
    return status;
}

colld_status colld_forfeit(colld_group *group)
{
    if (stream_queue_takes_call(group, false))
        return submit_to_queue(group, NULL, &(struct coll_args){.signature.fault = FAULT_FORFEIT}, NULL);

    struct submit_scope scope;
    const colld_status status = begin_submit(group, COLLECTIVE_BARRIER, false, (void *[SIDES]){0}, &scope);
    if (status != COLLD_OK)
        return status;

    group->spare->args = (struct coll_args){.signature.fault = FAULT_FORFEIT};
    take_slot(group, &(struct placement){0});
    end_submit(group, &scope);
    return COLLD_OK;
}
