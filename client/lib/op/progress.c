/* Moves a rank's calls from posted to finished, oldest first, and never waits for other ranks. */
#include "client/lib/op/progress.h"

#include <stdio.h>

#include "client/lib/op/failure.h"
#include "client/lib/op/request.h"

static void ring_if_napping(struct colld_group *group)
{
    const uint32_t nap = board_nap(&group->board);
    if (nap && nap != group->rung) {
        group->rung = nap;
        doorbell_ring(group->doorbell, group->handle);
    }
}

/* Members tend to arrive in order, so the search begins with the next. */
static bool others_have_posted(const struct board *board, uint32_t self, uint64_t number)
{
    return board_first_absent(board, number, self + 1) == board->facts.members &&
           board_first_absent(board, number, 0) == board->facts.members;
}

/* Nobody can go on until all have posted, so only a member that sees all the posts wakes anyone. Each
 * looks after a fence, so the last to post does see them all. */
void progress_announce(struct colld_group *group, uint64_t number)
{
    const struct board *board = &group->board;

    atomic_thread_fence(memory_order_seq_cst);
    if (!board_has_sleepers(board) || !others_have_posted(board, group->part.member, number))
        return;
    if (board_stands_alone(board))
        board_wake_for_posts(board, number);
    if (board_needs_daemon(board, number))
        ring_if_napping(group);
}

bool progress_watches_posts(const struct colld_request *request)
{
    return local_wants_lenders(&request->group->board, &request->order.signature);
}

static void retire(struct colld_request *request, colld_status status, const char *cause)
{
    const struct board *board = &request->group->board;
    const struct outcome *outcome = board_outcome(board, request->number);
    const bool concluded = load_acquire(&outcome->call) == request->number;
    group_retire(request->group, request, request->number,
                 concluded ? outcome->first_post : board_first_post(board, request->number));
    request_finish(request, status, cause);
}

static void retire_mismatched(struct colld_request *request, const struct verdict *verdict)
{
    const struct board *board = &request->group->board;
    const struct witness *odd = verdict->odd.votes ? &verdict->odd : &verdict->common;
    char rank[RANK_TEXT_BYTES], complaint[CAUSE_BYTES], cause[ERROR_BYTES];

    rank_describe(odd->rank, odd->pid, board_node_name(board, odd->node), rank);
    if (odd->signature.fault == FAULT_PAIR) {
        char receiver[RANK_TEXT_BYTES];
        rank_describe(verdict->common.rank, verdict->common.pid, board_node_name(board, verdict->common.node),
                      receiver);
        pair_complain(verdict, receiver, complaint, sizeof(complaint));
    } else {
        signature_complain(&odd->signature, &verdict->common, board->facts.size, complaint,
                           sizeof(complaint));
    }
    snprintf(cause, sizeof(cause), "%s %s", rank, complaint);
    retire(request, COLLD_ERR_MISMATCH, cause);
}

static bool all_have_posted(struct colld_group *group, uint64_t number)
{
    group->arrived = board_first_absent(&group->board, number, group->arrived);
    return group->arrived == group->board.facts.members;
}

/* Settles who does the work. A mismatch that the members can see for themselves ends the call here. */
static bool begin(struct colld_request *request)
{
    struct colld_group *group = request->group;
    const struct board *board = &group->board;
    bool may_lend = progress_watches_posts(request);

    if (may_lend) {
        if (!all_have_posted(group, request->number))
            return false;
        board_wake_for_posts(board, request->number);
        const bool with_daemon = board_needs_daemon(board, request->number);
        if (with_daemon)
            ring_if_napping(group);

        const struct verdict verdict = board_verdict(board, request->number);
        may_lend = verdict_agreed(&verdict);
        if (!may_lend && !with_daemon) {
            retire_mismatched(request, &verdict);
            return true;
        }
    }

    const struct signature nothing = {0};
    const bool moves_data = !request->order.signature.fault;
    local_call_begin(&group->part.call, request->number, moves_data ? &request->order.signature : &nothing);
    member_begin(&group->part, may_lend ? local_labour(&group->part.call) : LABOUR_DAEMON, request->input,
                 request->output, request->order.blocks);
    request->begun = true;
    return true;
}

static bool carry_on(struct colld_request *request)
{
    struct colld_group *group = request->group;
    const struct board *board = &group->board;
    const bool with_daemon = group->part.labour == LABOUR_DAEMON || board->facts.nodes > 1;

    const bool moved = member_step(&group->part);
    if (moved && member_publishes_marks(&group->part)) {
        atomic_thread_fence(memory_order_seq_cst);
        if (board_bell_is_armed(board) && member_frees_others(&group->part))
            board_wake(board);
        if (with_daemon)
            ring_if_napping(group);
    }

    if (with_daemon) {
        const struct outcome *outcome = board_outcome(board, request->number);
        if (load_acquire(&outcome->call) != request->number)
            return moved;
        if (!outcome->agreed) {
            retire_mismatched(request, &outcome->verdict);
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
    if (oldest && (oldest->begun ? carry_on(oldest) : begin(oldest)))
        return true;
    if (group->failure || !board_is_broken(&group->board, group->retired + 1))
        return false;

    failure_accept(group);
    return true;
}

void progress_drain(struct colld_group *group)
{
    while (progress_step(group))
        continue;
}
