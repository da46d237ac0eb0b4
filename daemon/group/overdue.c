/* Finds the rank that a call has timed out on. */
#include "daemon/group/overdue.h"

#include "daemon/group/failure.h"
#include "daemon/group/standing.h"
#include "daemon/util/timer.h"

/* Long enough in all to tell a rank that has only just stopped. */
#define LOOKS 6
#define LOOK_INTERVAL (STOPPED_AFTER / 4)

struct overdue {
    struct group *group;
    uint64_t call;
    char cause[CAUSE_BYTES];
    unsigned looks;
    struct event *timer;
};

void overdue_free(struct overdue *overdue)
{
    if (overdue && overdue->timer)
        event_free(overdue->timer);
    free(overdue);
}

/* What to add to its name, or NULL if it is not to blame. One that is itself kept in an earlier call is not.
 */
static const char *fault_of(struct look *look, uint32_t member, uint64_t call)
{
    const struct group *group = look->group;
    const struct standing standing = standing_of(look, member);

    if (!group->members[member].client || board_has_withdrawn(&group->board, member))
        return NULL;
    if (standing.stopped)
        return standing.posted < call || standing.waits_in ? ", which has stopped in mid-call" : NULL;
    return standing.posted < call && !standing.waits_in ? "" : NULL;
}

static void conclude(const struct overdue *overdue, const char *awaited, const char *fault)
{
    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof(cause), "%s, waiting for %s%s", overdue->cause, awaited, fault);
    failure_time_out(overdue->group, overdue->call, cause);
}

static void on_look(UNUSED int fd, UNUSED short what, void *context)
{
    struct overdue *overdue = context;
    const struct group *group = overdue->group;
    struct look look = {.group = group};

    for (uint32_t i = 0; i < group->member_count; i++) {
        const char *fault = fault_of(&look, i, overdue->call);
        if (fault) {
            char rank[RANK_TEXT_BYTES];
            member_describe(&group->members[i], rank);
            return conclude(overdue, rank, fault);
        }
    }
    if (overdue->looks++ == LOOKS || timer_set(overdue->timer, LOOK_INTERVAL) < 0)
        conclude(overdue, "a slow transfer or a node that does not answer", "");
}

static void begin(struct group *group, const Pb__Overdue *message)
{
    if (message->call >= group->breakage.first_call ||
        (group->overdue && message->call >= group->overdue->call))
        return;

    struct overdue *overdue = malloc(sizeof(*overdue));
    if (overdue)
        *overdue = (struct overdue){group, message->call,
                                    .timer = evtimer_new(group->runtime->base, on_look, overdue)};
    overdue_free(group->overdue);
    group->overdue = overdue;
    if (!overdue || !overdue->timer)
        return failure_time_out(group, message->call, message->cause);

    snprintf(overdue->cause, sizeof(overdue->cause), "%s", message->cause);
    on_look(-1, 0, overdue);

    if (message->call < group->breakage.first_call)
        group_tell_neighbours(group, NOTICE(OVERDUE, .overdue = (Pb__Overdue *)message));
}

void overdue_begin(const struct member *member, const char *what)
{
    char rank[RANK_TEXT_BYTES], cause[CAUSE_BYTES];
    member_describe(member, rank);
    snprintf(cause, sizeof(cause), "%s %s", rank, what);

    Pb__Overdue message = PB__OVERDUE__INIT;
    message.generation = member->group->generation;
    message.call = failure_first_unfinished(member);
    message.cause = cause;
    begin(member->group, &message);
}

void overdue_take(struct groups *groups, const Pb__Overdue *message)
{
    struct group *group = group_by_generation(groups, message->generation);
    if (group)
        begin(group, message);
}
