/* Finds the rank that a call has timed out on. */
#include "daemon/group/call_timeout.h"

#include "daemon/group/failure.h"
#include "daemon/group/member_progress.h"
#include "daemon/util/timer.h"

/* Together, the checks last long enough to detect a rank that has only just stopped. */
#define CHECKS 6
#define CHECK_INTERVAL (STOPPED_AFTER / 4)

struct call_timeout {
    struct group *group;
    uint64_t call;
    char cause[CAUSE_BYTES];
    unsigned checks;
    struct event *timer;
};

void call_timeout_free(struct call_timeout *timeout)
{
    if (timeout && timeout->timer)
        event_free(timeout->timer);
    free(timeout);
}

/* Returns NULL if the member is not to blame, or else the text to append to its name. A member that is
 * itself waiting in an earlier call is not to blame. */
static const char *fault_of(struct progress_scan *scan, uint32_t member, uint64_t call)
{
    const struct group *group = scan->group;
    const struct member_progress progress = member_progress_of(scan, member);

    if (!group->members[member].client || shm_has_withdrawn(&group->shm, member))
        return NULL;
    if (progress.stopped)
        return progress.posted < call || progress.waits_in ? ", which has stopped in mid-call" : NULL;
    return progress.posted < call && !progress.waits_in ? "" : NULL;
}

static void fail_call(const struct call_timeout *timeout, const char *awaited, const char *fault)
{
    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof(cause), "%s, waiting for %s%s", timeout->cause, awaited, fault);
    failure_time_out(timeout->group, timeout->call, cause);
}

static void on_check(UNUSED int fd, UNUSED short what, void *context)
{
    struct call_timeout *timeout = context;
    const struct group *group = timeout->group;
    struct progress_scan scan = {.group = group};

    for (uint32_t i = 0; i < group->member_count; i++) {
        const char *fault = fault_of(&scan, i, timeout->call);
        if (fault)
            return fail_call(timeout, member_name(&group->members[i]).text, fault);
    }
    if (timeout->checks++ == CHECKS || timer_set(timeout->timer, CHECK_INTERVAL) < 0)
        fail_call(timeout, "a slow transfer or a node that does not answer", "");
}

static void begin(struct group *group, const Pb__CallTimeout *message)
{
    if (message->call >= group->failure.first_call ||
        (group->call_timeout && message->call >= group->call_timeout->call))
        return;

    struct call_timeout *timeout = malloc(sizeof(*timeout));
    if (timeout)
        *timeout = (struct call_timeout){group, message->call,
                                         .timer = evtimer_new(group->runtime->base, on_check, timeout)};
    call_timeout_free(group->call_timeout);
    group->call_timeout = timeout;
    if (!timeout || !timeout->timer)
        return failure_time_out(group, message->call, message->cause);

    snprintf(timeout->cause, sizeof(timeout->cause), "%s", message->cause);
    on_check(-1, 0, timeout);

    if (message->call < group->failure.first_call)
        group_notify_neighbours(group, NOTICE(CALL_TIMEOUT, .call_timeout = (Pb__CallTimeout *)message));
}

void call_timeout_begin(const struct member *member, const char *what)
{
    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof(cause), "%s %s", member_name(member).text, what);

    Pb__CallTimeout message = PB__CALL_TIMEOUT__INIT;
    message.generation = member->group->generation;
    message.call = failure_first_unfinished(member);
    message.cause = cause;
    begin(member->group, &message);
}

void call_timeout_take(struct groups *groups, const Pb__CallTimeout *message)
{
    struct group *group = group_by_generation(groups, message->generation);
    if (group)
        begin(group, message);
}
