/* How far a member has got. */
#include "daemon/group/standing.h"

#include "daemon/engine/op/runner.h"

/* Where members stand alone, a call that does not block may lack only its own member's wait. */
static bool is_settled(struct look *look, uint32_t member, uint64_t call)
{
    const struct board *board = &look->group->board;
    uint64_t *known = &look->complete[call % SLOTS];
    if (!board_stands_alone(board) || board_slot(board, member, call)->blocks)
        return false;

    if (*known != call && board_first_absent(board, call, 0) == board->facts.members &&
        !board_summons(board, call))
        *known = call;
    return *known == call;
}

static bool is_stopped(const struct board *board, uint32_t member, uint64_t call)
{
    const struct slot *slot = board_slot(board, member, call);
    const int64_t seen = (int64_t)load_acquire(&board_seat(board, member)->last_seen);
    return slot->blocks && MAX(seen, (int64_t)slot->time) < clock_now() - STOPPED_AFTER;
}

struct standing standing_of(struct look *look, uint32_t member)
{
    const struct group *group = look->group;
    const struct board *board = &group->board;
    const uint64_t claimed = load_acquire(&board_seat(board, member)->retired);
    const uint64_t concluded = group->runner->concluded, retired = MIN(claimed, UINT64_MAX / 2);
    struct standing standing = {.posted = retired, .retired = retired};

    while (standing.posted - retired < CALLS_IN_FLIGHT &&
           board_has_posted(board, member, standing.posted + 1))
        standing.posted++;
    for (uint64_t call = MAX(retired, concluded) + 1; call <= standing.posted && !standing.waits_in; call++)
        standing.waits_in = is_settled(look, member, call) ? 0 : call;
    standing.stopped = standing.posted > retired && standing.posted < group->breakage.first_call &&
                       is_stopped(board, member, standing.posted);
    return standing;
}
