/* How groups break and end. */
#include "daemon/group/failure.h"

#include "daemon/engine/runner.h"
#include "daemon/group/lobby.h"
#include "daemon/log.h"

Pb__Notice failure_notice(const Pb__Breakage *breakage)
{
    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = PB__NOTICE__KIND_BREAKAGE;
    notice.breakage = (Pb__Breakage *)breakage;
    return notice;
}

void failure_spread(const struct group *group)
{
    const Pb__Notice notice = failure_notice(&group->breakage);
    group_tell_neighbours(group, &notice);
}

static void break_group(struct group *group, uint64_t first_call, Pb__Status status, bool orderly,
                        const char *cause)
{
    first_call = MAX(first_call, 1);
    if (first_call >= group->breakage.first_call)
        return;

    /* Once its ranks have begun to leave, what else befalls a group is rarely news. */
    const int priority = orderly ? LOG_DEBUG : group_is_whole(group) ? LOG_WARNING : LOG_INFO;
    log_line(priority, "group \"%s\" of user %u: %s", group->formation->name, group->formation->uid, cause);

    group->breakage.first_call = first_call;
    group->breakage.status = status;
    group->breakage.orderly = orderly;
    snprintf(group->cause, sizeof(group->cause), "%s", cause);
    engine_break(group->engine, group->handle, first_call, status, cause);
    /* A neighbour must hear of the group before it hears of the break. */
    if (group->announced)
        failure_spread(group);
    group_admit(group);
    lobbies_lose_parent(group);
}

/* A call with a bad argument needs nothing more from its member, and the others should hear of the
 * argument. Only where members stand alone can one have retired a call that the daemon has not concluded. */
static uint64_t first_unfinished(const struct group *group, uint32_t member, bool *in_flight)
{
    const struct board *board = &group->board;
    const uint64_t claimed = load_acquire(&board_seat(board, member)->retired);
    const uint64_t possible = board_stands_alone(board) ? UINT64_MAX / 2 : group->runner->concluded;
    uint64_t call = MIN(claimed, possible) + 1;

    for (int looked = 0; looked <= CALLS_IN_FLIGHT; looked++, call++) {
        const struct slot *slot = board_slot(board, member, call);
        *in_flight = load_acquire(&slot->call) == call;
        if (!*in_flight || !slot->signature.fault)
            break;
    }
    return call;
}

static void blame(const struct member *member, Pb__Status status, bool voluntary, const char *what)
{
    struct group *group = member->group;
    char rank[RANK_TEXT_BYTES], cause[CAUSE_BYTES];
    rank_describe(member->rank, member->pid, group->daemon->roll->self.name, rank);
    snprintf(cause, sizeof(cause), "%s %s", rank, what);

    bool in_flight;
    const uint64_t first_call = first_unfinished(group, member_index(member), &in_flight);
    break_group(group, first_call, status, voluntary && !in_flight, cause);
}

void failure_blame(const struct member *member, Pb__Status status, const char *what)
{
    blame(member, status, false, what);
}

void failure_lose_member(struct member *member, bool left)
{
    struct group *group = member->group;

    member_detach(member);
    blame(member, PB__STATUS__RANK_LOST, left,
          left ? "has left the group" : "has died, or exited without leaving");
    engine_drop_member(group->engine, group->handle, member_index(member));
    if (!group->present)
        engine_remove(group->engine, group->handle);
}

void failure_give_up(const struct member *member, Pb__Status why)
{
    if (why == PB__STATUS__TIMEOUT)
        failure_blame(member, why, "timed out waiting for the others");
    else if (why == PB__STATUS__LIMIT)
        failure_blame(member, why, "went past the limit of calls in flight");
    else
        failure_blame(member, PB__STATUS__SYSTEM, "ran out of memory");
}

void failure_abort(struct group *group, const char *cause)
{
    break_group(group, 1, PB__STATUS__ABORTED, false, cause);
}

void failure_out_of_memory(struct group *group)
{
    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof(cause), "the daemon on %s is out of memory", group->daemon->roll->self.name);
    break_group(group, 1, PB__STATUS__SYSTEM, false, cause);
}

void failure_await_no_longer(struct group *group, uint32_t node)
{
    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof(cause), "the join timed out waiting for the daemon on %s",
             roll_name(group->daemon->roll, node));
    break_group(group, 1, PB__STATUS__TIMEOUT, false, cause);
}

static void lose_party(struct group *group, const Pb__Party *party, const char *why)
{
    char rank[RANK_TEXT_BYTES], others[48] = " was", cause[CAUSE_BYTES];
    rank_describe(party->joiners[0]->rank, party->joiners[0]->pid, party->node, rank);
    if (party->n_joiners > 1)
        snprintf(others, sizeof(others), " and %zu more there were", party->n_joiners - 1);
    snprintf(cause, sizeof(cause), "%s%s lost with that node's daemon (%s)", rank, others, why);

    /* What it had sent may not have arrived, so no unfinished call is safe. */
    break_group(group, 1, PB__STATUS__RANK_LOST, false, cause);
}

void failure_lose_node(struct daemon *daemon, uint32_t node, const uint64_t *incarnation, const char *why)
{
    for (struct group *group = daemon->groups; group; group = group->hh.next) {
        const Pb__Party *party = group_party_on(group, node);
        if (party && (!incarnation || *incarnation == party->incarnation))
            lose_party(group, party, why);
    }
}

void failure_take_breakage(struct daemon *daemon, const Pb__Breakage *breakage)
{
    struct group *group = group_by_generation(daemon, breakage->generation);
    if (group)
        break_group(group, breakage->first_call, breakage->status, breakage->orderly, breakage->cause);
}
