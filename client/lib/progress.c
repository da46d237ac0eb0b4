/* Moves a rank's calls from posted to finished, oldest first, and never waits for other ranks. */
#include "client/lib/progress.h"

#include <stdio.h>

#include "client/lib/request.h"

static void ring_if_napping(struct colld_group *group)
{
    const uint32_t nap = board_nap(&group->board);
    if (nap && nap != group->rung) {
        group->rung = nap;
        doorbell_ring(group->doorbell, group->handle);
    }
}

/* Nobody can go on until all have posted, so only a member that sees all the posts wakes anyone. Each
 * looks after a fence, so the last to post does see them all. */
void progress_announce(struct colld_group *group, uint64_t number)
{
    const struct board *board = &group->board;

    atomic_thread_fence(memory_order_seq_cst);
    if (!board_has_sleepers(board) || board_first_absent(board, number, 0) < board->facts.members)
        return;
    if (board_stands_alone(board))
        board_wake(board);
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
    group_retire(request->group, request->number,
                 board->facts.nodes > 1 ? board_outcome(board, request->number)->first_post
                                        : board_first_post(board, request->number));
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
        board_wake(board);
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

static void fail_unfinished(struct colld_group *group, colld_status status, const char *cause)
{
    group->failure = status;
    snprintf(group->cause, sizeof(group->cause), "%s", cause);
    while (group->unfinished)
        request_finish(group->unfinished, status, cause);
}

bool progress_step(struct colld_group *group)
{
    struct colld_request *oldest = group->unfinished;
    if (oldest && (oldest->begun ? carry_on(oldest) : begin(oldest)))
        return true;
    if (group->failure || !board_is_broken(&group->board, group->retired + 1))
        return false;

    char cause[CAUSE_BYTES];
    const uint32_t status = board_breakage(&group->board, cause);
    fail_unfinished(group, status > COLLD_PENDING && status < COLLD_ERR_SYSTEM ? status : COLLD_ERR_SYSTEM,
                    cause);
    return true;
}

void progress_drain(struct colld_group *group)
{
    while (progress_step(group))
        continue;
}

/* Takes the buffers of the unfinished calls back from the daemon. If that has frozen in mid-copy, so does
 * this: a late write to memory that the caller has reused would be worse. */
static void withdraw(struct colld_group *group)
{
    board_withdraw(&group->board, group->part.member);
    while (board_is_writing(&group->board) && !doorbell_is_closed(group->doorbell))
        usleep(50);
}

void progress_check_daemon(struct colld_group *group)
{
    const int64_t now = clock_coarse();
    if (now < group->next_liveness_check || group->failure)
        return;
    /* Half, so that a sleeper that wakes after a whole interval always looks. */
    group->next_liveness_check = now + LIVENESS_INTERVAL / 2;

    const struct connection *connection = group->connection;
    /* A dying daemon's descriptors close one by one, and an event loop may have seen this one first. */
    const bool hung_up = group->descriptor >= 0 && doorbell_is_closed(group->descriptor) &&
                         !board_is_broken(&group->board, UINT64_MAX - 1);
    if (!connection->lost && !hung_up && !doorbell_is_closed(group->doorbell))
        return;

    /* What the daemon finished or said before it went still holds. */
    progress_drain(group);
    if (group->failure)
        return;

    char cause[CAUSE_BYTES];
    snprintf(cause, sizeof(cause), "the daemon of rank %u (colld, pid %d on %.*s) has gone", group->rank,
             connection->daemon_pid, HOST_NAME_BYTES - 1,
             board_node_name(&group->board, group->board.facts.node));
    withdraw(group);
    fail_unfinished(group, COLLD_ERR_NO_DAEMON, cause);
}

void progress_give_up(struct colld_group *group, colld_status status, const char *cause)
{
    Pb__GiveUp give_up = PB__GIVE_UP__INIT;
    give_up.handle = group->handle;
    give_up.member = group->part.member;
    give_up.why = (Pb__Status)status;
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_GIVE_UP;
    request.give_up = &give_up;

    withdraw(group);
    connection_tell(group->connection, &request);
    fail_unfinished(group, status, cause);
}

void progress_abandon(struct colld_group *group)
{
    progress_drain(group);
    if (group->unfinished)
        withdraw(group);
    fail_unfinished(group, COLLD_ERR_ABORTED, "this rank left the group before the call finished");
}
