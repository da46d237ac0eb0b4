/* How groups break and end. */
#include "daemon/group/failure.h"

#include <errno.h>
#include <inttypes.h>

#include "daemon/engine/op/runner.h"
#include "daemon/group/absence.h"
#include "daemon/group/farewell.h"
#include "daemon/group/pause.h"
#include "daemon/group/record.h"
#include "daemon/group/wording.h"
#include "daemon/transport/links/pace.h"
#include "daemon/util/log.h"
#include "proto/base/limit.h"

void failure_tell(const struct groups *groups, uint32_t node, const Pb__Breakage *breakage)
{
    peers_send(groups->runtime->peers, node, NOTICE(BREAKAGE, .breakage = (Pb__Breakage *)breakage));
}

void failure_spread(const struct group *group)
{
    for (uint32_t i = 0; i < group->neighbour_count; i++) {
        group_pass_formation(group, &group->neighbours[i]);
        failure_tell(group->groups, group->neighbours[i].node, &group->breakage);
    }
}

static Pb__Breakage breakage_of(uint64_t first_call, Pb__Status status, const char *cause)
{
    Pb__Breakage breakage = PB__BREAKAGE__INIT;
    breakage.first_call = first_call;
    breakage.status = status;
    breakage.cause = (char *)cause;
    return breakage;
}

/* NULL unless the breakage is the loss of a whole party. It may have come from a peer. */
static const Pb__Party *lost_party_of(const struct group *group, const Pb__Breakage *breakage)
{
    const bool names_party = breakage->lost_case == PB__BREAKAGE__LOST_LOST_PARTY &&
                             breakage->lost_party < group->formation->n_parties;
    return names_party ? group->formation->parties[breakage->lost_party] : NULL;
}

static void doubt_lost_party(const struct group *group, const Pb__Breakage *breakage)
{
    const struct neighbour *neighbour =
        lost_party_of(group, breakage) ? group_neighbour(group, group_node_of(group, breakage->lost_party))
                                       : NULL;
    if (neighbour)
        peers_doubt(group->runtime->peers, neighbour->node);
}

static void break_group(struct group *group, Pb__Breakage breakage)
{
    doubt_lost_party(group, &breakage);
    breakage.first_call = MAX(breakage.first_call, 1);
    if (breakage.first_call >= group->breakage.first_call)
        return;

    /* Once its ranks have begun to leave, what else befalls a group is rarely news. */
    const int priority = breakage.orderly ? LOG_DEBUG : group_is_whole(group) ? LOG_WARNING : LOG_INFO;
    snprintf(group->cause, sizeof(group->cause), "%s", breakage.cause);
    group_log(group, priority, group->cause);

    breakage.base = group->breakage.base;
    breakage.generation = group->generation;
    breakage.cause = group->cause;
    group->breakage = breakage;
    record_breakage(group);
    engine_break(group->engine, group->handle, breakage.first_call, breakage.status, group->cause);
    /* A neighbour must hear of the group before it hears of the break. */
    if (group->announced)
        failure_spread(group);
    group_admit(group);
    group->groups->owner.broken(group->groups->owner.context, group);
}

/* A call with a bad argument needs nothing more from its member, and the others should hear of the
 * argument. Only where members stand alone can one have retired a call that the daemon has not concluded. */
uint64_t failure_first_unfinished(const struct member *member)
{
    const struct board *board = &member->group->board;
    const uint64_t claimed = load_acquire(&board_seat(board, member_index(member))->retired);
    const uint64_t possible = board_stands_alone(board) ? UINT64_MAX / 2 : member->group->runner->concluded;
    const uint64_t first = MIN(claimed, possible) + 1;
    uint64_t call = first;

    while (call - first <= CALLS_IN_FLIGHT && board_has_posted(board, member_index(member), call) &&
           board_slot(board, member_index(member), call)->signature.fault)
        call++;
    return call;
}

static void blame(const struct member *member, Pb__Status status, bool voluntary, const char *what)
{
    char rank[RANK_TEXT_BYTES], cause[CAUSE_BYTES];
    member_describe(member, rank);
    snprintf(cause, sizeof(cause), "%s %s", rank, what);

    Pb__Breakage breakage = breakage_of(failure_first_unfinished(member), status, cause);
    breakage.orderly =
        voluntary && !board_has_posted(&member->group->board, member_index(member), breakage.first_call);
    if (status == PB__STATUS__RANK_LOST) {
        breakage.lost_case = PB__BREAKAGE__LOST_LOST_RANK;
        breakage.lost_rank = member->rank;
    }
    break_group(member->group, breakage);
}

void failure_blame(const struct member *member, Pb__Status status, const char *what)
{
    blame(member, status, false, what);
}

void failure_lose_member(struct member *member, bool left)
{
    struct group *group = member->group;
    char rank[RANK_TEXT_BYTES];

    member_describe(member, rank);
    log_group(LOG_DEBUG, group->formation->name, group->formation->uid,
              "group \"%s\": %s leaves after %" PRIu64 " calls", group->formation->name, rank,
              failure_first_unfinished(member) - 1);
    member_detach(member);
    blame(member, PB__STATUS__RANK_LOST, left,
          left ? "has left the group" : "has died, or exited without leaving");
    record_departure(member);
    engine_drop_member(group->engine, group->handle, member_index(member));
    if (!group->present)
        engine_remove(group->engine, group->handle);
}

void failure_time_out(struct group *group, uint64_t call, const char *cause)
{
    break_group(group, breakage_of(call, PB__STATUS__TIMEOUT, cause));
}

void failure_abort(struct group *group, const char *cause)
{
    break_group(group, breakage_of(1, PB__STATUS__ABORTED, cause));
}

void failure_out_of_memory(struct group *group, bool over_limit)
{
    const char *node = group->runtime->roll->self.name;
    char cause[CAUSE_BYTES];

    if (over_limit)
        account_explain(group->account, RESOURCE_MEMORY, node, cause);
    else
        snprintf(cause, sizeof(cause), "the daemon on %s is out of memory: %s", node, limit_explain(ENOMEM));
    break_group(group, breakage_of(1, over_limit ? PB__STATUS__LIMIT : PB__STATUS__SYSTEM, cause));
}

void failure_await_no_longer(struct group *group, uint32_t node)
{
    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof(cause), "the join timed out waiting for the daemon on %s",
             roll_name(group->runtime->roll, node));
    failure_time_out(group, 1, cause);
}

/* What it had sent may not have arrived, so no unfinished call is safe. */
static void lose_party(struct group *group, uint32_t party, const char *what, const char *why)
{
    const Pb__Party *lost = group->formation->parties[party];
    char cause[CAUSE_BYTES];
    describe_lost_party(group->runtime->roll, lost, what, why, cause);

    Pb__Breakage breakage = breakage_of(1, PB__STATUS__RANK_LOST, cause);
    breakage.lost_case = PB__BREAKAGE__LOST_LOST_PARTY;
    breakage.lost_party = party;
    break_group(group, breakage);
}

void failure_lose_party(struct group *group, uint32_t party, const char *why)
{
    lose_party(group, party, ITS_DAEMON, why);
}

void failure_interrupt(struct group *group, const char *what)
{
    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof(cause), "the daemon on %s %s", group->runtime->roll->self.name, what);
    break_group(group, breakage_of(1, PB__STATUS__NO_DAEMON, cause));
}

void failure_lose_node(struct groups *groups, uint32_t node, const char *why, int64_t until)
{
    for (struct group *group = groups->by_generation; group; group = group->hh.next) {
        const uint32_t party = group_party_on(group, node);
        if (party == PARTY_NONE || group->formed > until || absence_note_loss(group, party))
            continue;
        if (farewell_note_loss(group, party))
            pause_do_without(group, party);
        else if (!pause_is_resuming(group))
            failure_lose_party(group, party, why);
    }
}

void failure_lose_route(struct group *group, uint32_t party, uint32_t rail, const char *why)
{
    if (farewell_note_loss(group, party))
        return;

    const struct devices *devices = &group->runtime->devices;
    const char *device = devices->each[rail].name;
    char link[IF_NAMESIZE + 40];
    snprintf(link, sizeof(link), "the data link to that node over %s", device);

    /* A peer that dies, or gives this node up, cuts the links on its sound rails too. */
    const bool whole_node = strcmp(why, CONNECTION_CUT) == 0 ||
                            (strcmp(why, SILENT_TOO_LONG) == 0 && strcmp(device, devices->own.name) == 0);
    lose_party(group, party, whole_node ? ITS_DAEMON : link, why);
}

void failure_take_breakage(struct groups *groups, const Pb__Breakage *breakage)
{
    struct group *group = group_by_generation(groups, breakage->generation);
    if (group)
        break_group(group, *breakage);
}

uint32_t *failure_list_lost(const struct group *group, size_t *count)
{
    const Pb__Breakage *breakage = &group->breakage;
    const Pb__Party *party = lost_party_of(group, breakage);

    *count = party ? party->n_ranks : breakage->lost_case == PB__BREAKAGE__LOST_LOST_RANK;
    uint32_t *ranks = calloc(*count + 1, sizeof(*ranks));
    for (size_t i = 0; ranks && i < *count; i++)
        ranks[i] = party ? party->ranks[i] : breakage->lost_rank;
    return ranks;
}
