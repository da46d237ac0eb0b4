/* Submits a call and, if it is blocking, waits for it. */
#include "client/lib/op/post.h"

#include <errno.h>
#include <stdio.h>
#include <utlist.h>

#include "client/lib/op/failure.h"
#include "client/lib/op/fastpath.h"
#include "client/lib/op/posting.h"
#include "client/lib/op/progress.h"
#include "client/lib/op/request.h"
#include "client/lib/op/wait.h"
#include "proto/base/limit.h"

/* Moves the spare request to the unfinished list, to track the call that was just posted. make_room
 * reserved that request, and it holds the call's order. */
static struct colld_request *track(struct colld_group *group, const struct posting *posting)
{
    struct colld_request *request = group->spare;

    LL_DELETE(group->spare, request);
    request->number = group->posted;
    request->input = posting_copied_buffer(posting, &request->order, INPUT);
    request->output = posting_copied_buffer(posting, &request->order, OUTPUT);
    request->bounce = posting->bounce;
    request->released = request->begun = false;
    request->waited = request->last_waited = 0;
    request->status = COLLD_PENDING;
    DL_APPEND(group->unfinished, request);
    if (!posting->blocking || !progress_watches_posts(request))
        progress_announce(group, request->number);
    return request;
}

/* An invalid call still takes a slot. The other ranks then fail too, instead of hanging or matching their
 * call with this rank's next. This rank does not wait for them. */
static void take_slot(struct colld_group *group, struct posting *posting)
{
    posting->blocking = false;
    posting_post(posting, group, &group->spare->order);
    track(group, posting);
}

static colld_status post_fault(struct colld_group *group, struct posting *posting, colld_status status)
{
    const struct order *order = &group->spare->order;
    const char *detail = status == COLLD_ERR_ARGUMENT ? "" : colld_last_error();
    char rank[RANK_TEXT_BYTES], complaint[CAUSE_BYTES], cause[ERROR_BYTES];

    memory_release(&group->spare->hold);
    if (status == COLLD_ERR_NO_DAEMON) {
        failure_lose_daemon(group, "has gone, or does not answer");
        return call_fail(group, signature_name(&order->signature), group->posted + 1, group->failure,
                         group->cause);
    }

    take_slot(group, posting);
    member_describe(group, group->part.member, rank);
    signature_describe_mismatch(&order->signature, NULL, group->shm.facts.size, complaint, sizeof(complaint));
    snprintf(cause, sizeof(cause), "%s %s%s%s", rank, complaint, *detail ? ": " : "", detail);
    return call_fail(group, signature_name(&order->signature), group->posted, status, cause);
}

static bool slots_are_full(const struct colld_group *group)
{
    return group->posted - group->retired >= group->shm.facts.calls_in_flight;
}

static bool reserve_request(struct colld_group *group, enum collective collective)
{
    if (!group->spare && (group->spare = calloc(1, sizeof(*group->spare))))
        group->spare->group = group;

    struct colld_request *spare = group->spare;
    if (!spare || !order_needs_table(collective) || spare->table)
        return spare;
    spare->table = calloc((size_t)SIDES * group->shm.facts.size, sizeof(*spare->table));
    return spare->table;
}

/* Ensures a free slot and a spare request, or else fails the group. */
static void make_room(struct colld_group *group, enum collective collective)
{
    failure_check(group);
    if (slots_are_full(group) || shm_has_failed(&group->shm, group->posted + 1))
        progress_drain(group);
    if (group->failure)
        return;

    if (slots_are_full(group))
        failure_give_up(group, COLLD_ERR_LIMIT,
                        "posted more than %u calls that have not finished (calls_in_flight in colld.conf)",
                        group->shm.facts.calls_in_flight);
    else if (!reserve_request(group, collective))
        failure_give_up(group, COLLD_ERR_SYSTEM, "ran out of memory: %s", limit_explain(ENOMEM));
}

static colld_status run_blocking(struct colld_group *group, const struct posting *posting)
{
    const struct order *order = &group->spare->order;

    posting_post(posting, group, order);
    if (fastpath_finish(group, posting, order)) {
        memory_release(&group->spare->hold);
        return COLLD_OK;
    }

    struct colld_request *request = track(group, posting);
    wait_for_all(group);
    return request_collect(request);
}

/* Posts the order that is in the spare request. */
static colld_status post_order(struct colld_group *group, const struct hold *earlier, colld_request **request)
{
    struct posting posting = {.blocking = !request, .earlier = earlier};

    const colld_status status = posting_choose(&posting, group, &group->spare->order);
    if (status != COLLD_OK)
        return post_fault(group, &posting, status);
    if (!request)
        return run_blocking(group, &posting);

    posting_post(&posting, group, &group->spare->order);
    *request = track(group, &posting);
    group->references++;
    return COLLD_OK;
}

/* Waits for another thread's blocking call. A blocking call also waits for all earlier calls, because it
 * may use the windows. `hold` keeps its buffers valid if they are freed meanwhile. */
static void await_turn(struct colld_group *group, bool blocking, void *const buffers[SIDES],
                       struct hold *hold)
{
    *hold = (struct hold){0};
    memory_hold(hold, buffers, (const size_t[SIDES]){0}, NULL);
    group_await_unblocked(group);
    failure_check(group);
    if (blocking && group->unfinished)
        wait_for_all(group);
}

/* A thread's state between begin_post() and end_post(). */
struct post_scope {
    struct hold *earlier; /* NULL unless it had to wait its turn */
    struct hold storage;
};

static inline void end_post(struct colld_group *group, const struct post_scope *scope)
{
    group_unlock(group);
    if (scope->earlier)
        memory_forget(scope->earlier);
}

/* On success the caller holds the group's lock, and must call end_post(). */
static inline colld_status begin_post(struct colld_group *group, enum collective collective, bool blocking,
                                      void *const buffers[SIDES], struct post_scope *scope)
{
    colld_status status = group_lock(group);
    if (status != COLLD_OK)
        return status;

    scope->earlier = group->blocked || (blocking && group->unfinished) ? &scope->storage : NULL;
    if (scope->earlier)
        await_turn(group, blocking, buffers, scope->earlier);
    make_room(group, collective);
    if (!group->failure)
        return COLLD_OK;
    status = call_fail(group, collective_name(collective), group->posted + 1, group->failure, group->cause);
    end_post(group, scope);
    return status;
}

/* Reuses the spare request's order if the arguments are the same as last time. A v form is never reused,
 * because the contents of its count arrays may have changed. */
static void take_order(const struct colld_group *group, const struct arguments *arguments)
{
    struct colld_request *spare = group->spare;
    if (spare->repeatable && !spare->order.signature.fault &&
        memcmp(&spare->arguments, arguments, sizeof(*arguments)) == 0)
        return;

    order_make(&spare->order, arguments, group->rank, group->shm.facts.size, spare->table);
    spare->arguments = *arguments;
    spare->repeatable = !order_needs_table(arguments->collective);
}

colld_status post(colld_group *group, const struct arguments *arguments, colld_request **request)
{
    struct post_scope scope;
    colld_status status =
        begin_post(group, arguments->collective, !request, (void *const *)arguments->buffers, &scope);
    if (status != COLLD_OK)
        return status;

    take_order(group, arguments);
    status = post_order(group, scope.earlier, request);
    end_post(group, &scope);
    return status;
}

colld_status post_prepared(colld_group *group, const struct order *order, colld_request **request)
{
    struct post_scope scope;
    colld_status status = begin_post(group, order->signature.collective, !request, order->buffers, &scope);
    if (status != COLLD_OK)
        return status;

    group->spare->order = *order;
    group->spare->repeatable = false;
    order_move_extents(&group->spare->order, group->shm.facts.size, group->spare->table);
    status = post_order(group, scope.earlier, request);
    end_post(group, &scope);
    return status;
}

colld_status colld_forfeit(colld_group *group)
{
    struct post_scope scope;
    const colld_status status = begin_post(group, COLLECTIVE_BARRIER, false, (void *[SIDES]){0}, &scope);
    if (status != COLLD_OK)
        return status;

    group->spare->order = (struct order){.signature.fault = FAULT_FORFEIT};
    take_slot(group, &(struct posting){0});
    end_post(group, &scope);
    return COLLD_OK;
}
