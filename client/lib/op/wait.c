/* Waiting for calls. */
#include "client/lib/op/wait.h"

#include "client/lib/op/failure.h"
#include "client/lib/op/lending.h"
#include "client/lib/op/progress.h"
#include "client/lib/op/request.h"
#include "client/lib/op/staging.h"
#include "client/lib/process/backoff.h"

#define POLL_INTERVAL_MIN (50 * MICROSECOND)
#define DECLARATION_LIFE (200 * MILLISECOND)

static _Thread_local bool is_promised;
static wait_hook *_Atomic installed_hook;
static _Atomic int64_t sole_until;

void colld_promise_wait(int enabled)
{
    is_promised = enabled;
}

void colld_declare_all_waiting(void)
{
    sole_until = clock_now() + DECLARATION_LIFE;
}

bool wait_is_promised(void)
{
    return is_promised;
}

void wait_set_hook(wait_hook *hook)
{
    installed_hook = hook;
}

/* Polling then lengthens a wait by an eighth at most. */
int64_t wait_poll_interval(int64_t waited)
{
    return MIN(MAX(waited / 8, POLL_INTERVAL_MIN), LIVENESS_INTERVAL);
}

bool wait_run_hook(void)
{
    wait_hook *const hook = installed_hook;
    return hook && hook();
}

static bool cores_are_crowded(const struct colld_group *group)
{
    const struct group_shm *shm = &group->shm;
    const bool with_daemon = !shm_is_node_local(&shm->header) ||
                             (group->unfinished->begun && group->work.reduce_mode == REDUCE_BY_DAEMON);
    return backoff_is_crowded(shm, with_daemon);
}

/* Checks the timeout and the daemon, and may fail the unfinished calls. Returns the time left for the
 * oldest call. Time between frequent polls counts as waiting. A longer gap counts only if the caller has a
 * descriptor to wait on, since it was otherwise computing. */
static int64_t check_health(struct colld_group *group, int64_t now)
{
    struct colld_request *oldest = group->unfinished;
    const int64_t away = now - oldest->last_waited;
    const int64_t waited =
        away < 2 * LIVENESS_INTERVAL || (oldest->last_waited && group->descriptor >= 0) ? away : 0;
    oldest->waited += waited;
    oldest->last_waited = now;
    if (oldest->waited >= YIELD_TIME)
        call_timer_single_out(&oldest->call_timer, &group->sampler, now - oldest->waited);

    const int64_t left = group->timeout - oldest->waited;
    failure_check(group);
    failure_check_heartbeat(group, MIN(waited, 2 * LIVENESS_INTERVAL));
    if (group->unfinished == oldest && oldest->args.staging &&
        staging_check(oldest->args.staging) != COLLD_OK)
        failure_give_up(group, COLLD_ERR_SYSTEM, "could not use its GPU: %s", colld_last_error());
    if (left <= 0 && group->unfinished == oldest)
        failure_give_up(group, COLLD_ERR_TIMEOUT, "timed out after %g s", (double)group->timeout / SECOND);
    return left;
}

static void update_last_seen(const struct colld_group *group, int64_t now)
{
    store_release(&shm_member_area(&group->shm, group->work.member)->last_seen, (uint64_t)now);
}

/* For "collctl why". A promised wait lasts until the call ends too, although it is made in steps. */
static void publish_wait(const struct colld_group *group, uint64_t call, int64_t until)
{
    struct member_area *area = shm_member_area(&group->shm, group->work.member);
    if (until == NEVER || (until && is_promised))
        store_release(&area->blocked_for, call);
    atomic_store_explicit(&area->sole_until, sole_until, memory_order_relaxed);
}

/* Updates `last_seen` in a call of many fragments, which the others cannot finish without this member. A
 * long gap counts as lateness. */
static void note_fragment_progress(const struct colld_group *group)
{
    struct member_area *area = shm_member_area(&group->shm, group->work.member);
    const struct slot *slot = shm_slot(&group->shm, group->work.member, group->unfinished->number);
    const int64_t now = clock_coarse(), pause = now - MAX((int64_t)area->last_seen, (int64_t)slot->time);

    if (slot->blocks && pause > STOPPED_AFTER)
        store_release(&area->lateness, area->lateness + (uint64_t)pause);
    update_last_seen(group, now);
}

static bool has_finished(const struct colld_group *group, uint64_t call)
{
    return !group->unfinished || group->unfinished->number > call;
}

/* Waits for every call up to `call`, or until the deadline. Drops the lock while it yields or sleeps. */
static void wait_until(struct colld_group *group, uint64_t call, int64_t until)
{
    struct backoff backoff = {0};

    if (!has_finished(group, call) && (until == NEVER || (until && is_promised)))
        lending_offer(group, call);
    while (!has_finished(group, call)) {
        if (progress_step(group)) {
            backoff = (struct backoff){0};
            if (group->unfinished && group->work.call.fragments > 1)
                note_fragment_progress(group);
        } else if (!until || cores_are_crowded(group) || !backoff_spin(&backoff)) {
            const int64_t now = clock_now();
            const int64_t left = check_health(group, now);
            update_last_seen(group, now);
            publish_wait(group, call, until);
            if (now >= until || group->failure)
                return;

            const int64_t round = local_round_time(&group->work.call);
            const bool awaits_gpu = group->unfinished && group->unfinished->args.staging &&
                                    staging_is_arriving(group->unfinished->args.staging);
            group_unlock(group);
            const int64_t longest = wait_run_hook() || awaits_gpu
                                        ? wait_poll_interval(backoff.since ? now - backoff.since : 0)
                                        : NEVER;
            if (!backoff_yield(&backoff, now, round))
                backoff_sleep(&backoff, &group->shm, MIN(MIN(until - now, left), longest));
            pthread_mutex_lock(&group->lock);
        }
    }
}

void wait_for_calls(struct colld_group *group, uint64_t call)
{
    if (has_finished(group, call))
        return;
    group->blocked = true;
    wait_until(group, call, NEVER);
    group->blocked = false;
    pthread_cond_broadcast(&group->unblocked);
}

int64_t wait_deadline(int timeout_ms)
{
    if (timeout_ms <= 0)
        return timeout_ms < 0 ? NEVER : 0;
    return clock_now() + timeout_ms * MILLISECOND;
}

colld_status colld_wait_for_room(colld_group *group, int timeout_ms)
{
    const colld_status status = group_lock(group);
    if (status != COLLD_OK)
        return status;

    const uint64_t limit = group->shm.header.calls_in_flight;
    const uint64_t in_the_way = group->posted < limit ? 0 : group->posted + 1 - limit;
    wait_until(group, in_the_way, wait_deadline(timeout_ms));
    const bool has_room = has_finished(group, in_the_way);
    group_unlock(group);
    return has_room ? COLLD_OK : COLLD_PENDING;
}

colld_status wait_for_request(struct colld_request *request, int64_t until)
{
    struct colld_group *group = request->group;
    colld_status status = group_lock(group);
    if (status != COLLD_OK)
        return status;

    /* Check the daemon now: a caller that has seen EOF on its descriptor polls only once. */
    if (!until && group->descriptor >= 0)
        group->next_liveness_check = 0;
    wait_until(group, request->number, until);
    if (request->status == COLLD_PENDING) {
        group_unlock(group);
        return COLLD_PENDING;
    }

    status = request_collect(request);
    group_unlock_and_put(group);
    return status;
}
