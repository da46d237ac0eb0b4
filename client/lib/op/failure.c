/* Fails a rank's calls after a group failure, a lost daemon, a timeout or an abort. */
#include "client/lib/op/failure.h"

#include <stdarg.h>
#include <stdio.h>

#include "client/lib/op/progress.h"
#include "client/lib/op/request.h"
#include "client/lib/process/idle.h"
#include "proto/base/utf8.h"

/* How long to wait for the daemons to identify the late rank after a timeout. */
#define TIMEOUT_CAUSE_WAIT SECOND
#define RINGS_PER_TIMEOUT 4
/* Limits the time between doorbell rings. It counts towards peer_timeout, although the daemon may only be
 * idle. */
#define BETWEEN_RINGS_MAX (1250 * MILLISECOND)

static void fail_unfinished(struct colld_group *group, colld_status status, const char *cause)
{
    /* Other members may be reading this one's input in place. */
    if (group->unfinished)
        shm_withdraw(&group->shm, group->work.member);
    group->failure = status;
    snprintf(group->cause, sizeof(group->cause), "%s", cause);
    while (group->unfinished)
        request_finish(group->unfinished, status, cause);
}

/* If the daemon froze during a write, this blocks too: a late write to memory that the caller has reused
 * would be worse. */
static void await_writes(const struct colld_group *group)
{
    for (int64_t pause = 50; shm_is_writing(&group->shm) && !doorbell_is_closed(group->doorbell);
         pause = MIN(2 * pause, LIVENESS_INTERVAL / MICROSECOND))
        usleep((useconds_t)pause);
}

/* An RDMA adapter may still be finishing a write that the daemon began before the failure. */
void failure_accept(struct colld_group *group)
{
    char cause[CAUSE_BYTES];
    await_writes(group);
    const uint32_t status = shm_failure(&group->shm, cause);
    const bool is_known = (status > COLLD_PENDING && status < COLLD_ERR_SYSTEM) ||
                          (status == STATUS_CHANNEL_CLOSED && group->label.parent);
    fail_unfinished(group, is_known ? status : COLLD_ERR_SYSTEM, cause);
}

/* Takes the buffers of the unfinished calls back from the daemon. */
static void withdraw(struct colld_group *group)
{
    shm_withdraw(&group->shm, group->work.member);
    await_writes(group);
}

/* Sends GiveUp to the daemon. Reads only constant fields, so it needs no lock. */
static void send_give_up(const struct colld_group *group, colld_status status, const char *what,
                         bool is_whole)
{
    Pb__GiveUp give_up = PB__GIVE_UP__INIT;
    give_up.handle = group->handle;
    give_up.member = group->work.member;
    give_up.why = (Pb__Status)status;
    give_up.reason = (char *)what;
    give_up.is_whole = is_whole;
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_GIVE_UP;
    request.give_up = &give_up;
    store_release(&shm_member_area(&group->shm, group->work.member)->gave_up, status);
    connection_notify(group->connection, &request);
}

/* Waits for the daemon to fail the group after a timeout, and returns true if it does. The call may still
 * complete without this rank meanwhile, and the failure then starts at a later call. */
static bool await_timeout_cause(const struct colld_group *group)
{
    const struct group_shm *shm = &group->shm;
    char cause[CAUSE_BYTES];

    for (const int64_t deadline = clock_now() + TIMEOUT_CAUSE_WAIT; clock_now() < deadline;) {
        const uint32_t ticket = shm_arm(shm);
        if (shm_has_failed(shm, group->retired + 1) ||
            (shm_has_failed(shm, group->posted + 1) && shm_failure(shm, cause) == COLLD_ERR_TIMEOUT))
            return true;
        shm_sleep(shm, ticket, idle_run());
    }
    return false;
}

static void fail_own(struct colld_group *group, colld_status status, const char *what)
{
    char rank[RANK_TEXT_BYTES], cause[CAUSE_BYTES];
    member_describe(group, group->work.member, rank);
    snprintf(cause, sizeof(cause), "%s %s", rank, what);
    fail_unfinished(group, status, cause);
}

void failure_give_up(struct colld_group *group, colld_status status, const char *what, ...)
{
    char text[REASON_BYTES];
    va_list arguments;
    va_start(arguments, what);
    vsnprintf(text, sizeof(text), what, arguments);
    va_end(arguments);

    withdraw(group);
    send_give_up(group, status, text, false);
    if (status != COLLD_ERR_TIMEOUT)
        return fail_own(group, status, text);
    if (await_timeout_cause(group))
        return failure_accept(group);
    snprintf(text + strlen(text), sizeof(text) - strlen(text), ", and its daemon does not answer");
    fail_own(group, status, text);
}

void failure_give_up_on_message(struct colld_group *group, colld_status status, const char *what, ...)
{
    char whole[ERROR_BYTES], text[REASON_BYTES];
    va_list arguments;
    va_start(arguments, what);
    vsnprintf(whole, sizeof(whole), what, arguments);
    va_end(arguments);
    snprintf(text, sizeof(text), "%.*s", utf8_prefix(whole, sizeof(text) - 1), whole);

    withdraw(group);
    send_give_up(group, status, text, true);
    fail_own(group, status, text);
}

void failure_abandon(struct colld_group *group, const char *cause)
{
    progress_drain(group);
    if (group->unfinished)
        withdraw(group);
    fail_unfinished(group, COLLD_ERR_ABORTED, cause);
}

/* Results and failures that the daemon published before it was lost are still valid. */
void failure_lose_daemon(struct colld_group *group, const char *how)
{
    progress_drain(group);
    if (group->failure)
        return;

    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof(cause), "the daemon of rank %u (colld, pid %d on %.*s) %s",
             group_shown_rank(group, group->rank),
             group->shm.shared->daemon_pid ?: group->connection->daemon_pid, HOST_NAME_BYTES - 1,
             shm_node_name(&group->shm, group->shm.header.node), how);
    withdraw(group);
    fail_unfinished(group, COLLD_ERR_NO_DAEMON, cause);
}

static bool daemon_has_gone(struct colld_group *group)
{
    const int64_t now = clock_coarse();
    if (now < group->next_liveness_check)
        return false;
    /* Half the interval, so that a rank that slept for a whole interval always checks. */
    group->next_liveness_check = now + LIVENESS_INTERVAL / 2;

    /* A dying daemon's descriptors close one by one, and an event loop may have seen this one first. */
    const bool hung_up = group->descriptor >= 0 && doorbell_is_closed(group->descriptor) &&
                         !shm_has_failed(&group->shm, UINT64_MAX - 1);
    return group->connection->lost || hung_up || doorbell_is_closed(group->doorbell);
}

void failure_check(struct colld_group *group)
{
    if (group->failure)
        return;
    if (atomic_load_explicit(&group->aborted, memory_order_acquire)) {
        progress_drain(group);
        withdraw(group);
        if (!group->failure)
            fail_own(group, COLLD_ERR_ABORTED, group->abort_reason);
    } else if (daemon_has_gone(group)) {
        failure_lose_daemon(group, "has gone");
    }
}

/* An idle daemon sleeps, so ring its doorbell to get a heartbeat. All members see that heartbeat. */
void failure_check_heartbeat(struct colld_group *group, int64_t waited)
{
    const int64_t timeout = group->shm.header.peer_timeout,
                  between_rings = MAX(MIN(timeout / RINGS_PER_TIMEOUT, BETWEEN_RINGS_MAX), 1);
    const uint32_t heartbeat = atomic_load_explicit(&group->shm.shared->heartbeat, memory_order_relaxed);
    const int64_t before = heartbeat == group->heartbeat ? group->silent_time : 0;

    group->heartbeat = heartbeat;
    group->silent_time = before + waited;
    if (group->failure || group->silent_time < between_rings)
        return;
    if (group->silent_time > timeout) {
        send_give_up(group, COLLD_ERR_RANK_LOST,
                     "has given up on its daemon, which did not answer for peer_timeout", true);
        failure_lose_daemon(group, "has not answered for peer_timeout");
    } else if (group->silent_time / between_rings != before / between_rings) {
        doorbell_ring(group->doorbell, group->handle);
    }
}

colld_status colld_abort(colld_group *group, const char *reason)
{
    static const char opening[] = "has aborted the group";
    const colld_status status = group_check(group);
    if (status != COLLD_OK || atomic_exchange(&group->aborting, true))
        return status;

    char *text = group->abort_reason;
    reason = reason ? reason : "";
    snprintf(text, REASON_BYTES, "%s%s%.*s", opening, *reason ? ": " : "",
             utf8_prefix(reason, REASON_BYTES - sizeof(opening) - 2), reason);
    for (char *at = text; (at = strpbrk(at, "\t\r\n"));)
        *at = ' ';

    /* Tell the daemon first. Otherwise a thread that saw the flag might leave the group, and the other
     * ranks would get that as the cause. */
    send_give_up(group, COLLD_ERR_ABORTED, text, true);
    atomic_store_explicit(&group->aborted, true, memory_order_release);
    return COLLD_OK;
}
