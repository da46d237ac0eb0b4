/* The steps of a call in the daemon, from its posts to its outcome. */
#include "daemon/engine/op/riding.h"
#include "daemon/engine/op/runner.h"

static void note_headway(struct runner *runner, bool streams)
{
    atomic_store_explicit(&runner->headway, streams ? ++runner->moves : 0, memory_order_relaxed);
}

void runner_move_on(struct runner *runner, uint64_t call)
{
    runner->state = RUNNER_AWAITING;
    runner->call = call;
    runner->arrived = 0;
    runner->fragment = 0;
    note_headway(runner, false);
    if (call >= runner->broken_from)
        members_hang_up(&runner->members);
}

/* Goes by the time of a post, so that a call which is not traced reads no clock. */
static void begin_entry(struct runner *runner)
{
    const struct slot *slot = board_slot(runner->board, 0, runner->call);
    const int64_t now = board_is_traced(runner->board, (int64_t)slot->time) ? clock_now() : 0;
    runner->entry = (struct diary_entry){
        .call = runner->call, .began = now, .agreed = now, .collective = slot->signature.collective};
}

static bool conclude(struct runner *runner)
{
    if (runner->entry.began) {
        runner->entry.ended = clock_now();
        diary_write(&runner->board->shared->diary, runner->entry);
    }
    store_release(&runner->concluded, runner->call);
    /* First, so that a region which its rank drops next is off the user's account at once. */
    members_end(&runner->members);
    members_conclude(&runner->members, runner->call, &runner->verdict, runner->first_post);
    pipeline_end(&runner->pipeline);
    runner_move_on(runner, runner->call + 1);
    return true;
}

/* Members that stand alone run calls without the daemon, which catches up when it is next needed. */
static bool skip_lent_calls(struct runner *runner)
{
    const struct board *board = runner->board;
    const bool lent = runner->arrived == board->facts.members && !board_summons(board, runner->call);

    /* Asked afterwards: once all have retired the call, its slots may hold a later one. */
    atomic_thread_fence(memory_order_acquire);
    const uint64_t unretired = board_retired(board) + 1;
    if (unretired > runner->call)
        runner_move_on(runner, unretired);
    else if (lent)
        runner_move_on(runner, runner->call + 1);
    else
        return false;
    return true;
}

static bool is_varied(const struct runner *runner)
{
    return signature_info(&runner->members.call.signature)->varied;
}

static void make_plan(struct runner *runner, const struct tally *tally)
{
    runner->plan = plan_make(&runner->planner, &runner->members, tally);
    if (!runner->plan.rides)
        pipeline_begin(&runner->pipeline, &runner->plan);
}

static void make_varied_plan(struct runner *runner, const struct tally *heard)
{
    const uint64_t size_max = CALL_BYTES_MAX / runner->members.call.reduction.in_size;
    const struct tally tally = tally_bound(*heard, &runner->tally, runner->formation->size, size_max);
    make_plan(runner, &tally);
}

static bool await_posts(struct runner *runner)
{
    const struct board *board = runner->board;
    struct members *members = &runner->members;

    runner->arrived = board_first_absent(board, runner->call, runner->arrived);
    if (board_stands_alone(board) && skip_lent_calls(runner))
        return true;
    if (runner->arrived < board->facts.members)
        return false;

    begin_entry(runner);
    runner->verdict = posts_read(members, runner->call);
    runner->first_post = board_first_post(board, runner->call);
    runner->state = RUNNER_VOTING;
    if (!verdict_agreed(&runner->verdict) || is_varied(runner))
        return true;

    if (board->facts.nodes == 1 && local_is_vector(&members->call)) {
        members_cut(members, members->call.fragments);
        runner->fragment = members_take_up(members);
        runner->state = RUNNER_SERVING;
    } else {
        make_plan(runner, NULL);
    }
    return true;
}

static bool serve(struct runner *runner)
{
    if (runner->fragment == runner->members.call.fragments)
        return conclude(runner);
    if (!cargo_serve_vector(&runner->members, runner->fragment))
        return false;
    runner->fragment++;
    return true;
}

static bool has_riders(const struct runner *runner)
{
    return !is_varied(runner) && runner->plan.rides && runner->members.call.fragments;
}

static struct ballot *blank_ballot(struct runner *runner)
{
    struct ballot *ballot = agreement_ballot(&runner->agreement);
    *ballot = (struct ballot){.verdict = runner->verdict};
    runner->agreement.merging = (struct reduction){0};
    runner->agreement.taker = NODE_NONE;
    return ballot;
}

static bool vote(struct runner *runner)
{
    struct ballot *ballot = blank_ballot(runner);
    const bool agreed = verdict_agreed(&runner->verdict);

    ballot->first_post = runner->first_post - runner->epoch;
    ballot->contested = share_is_contested(runner->wire.traffic.share);
    if (agreed && is_varied(runner))
        ballot->tally = runner->tally = posts_tally(&runner->members, runner->formation->salt);
    if (agreed && has_riders(runner) &&
        !riding_embark(&runner->members, &runner->ballot_segment, &runner->agreement))
        return false;
    runner->state = RUNNER_AGREEING;
    return true;
}

static bool vote_on_buckets(struct runner *runner)
{
    struct ballot *ballot = blank_ballot(runner);

    inquest_fill(&runner->inquest, &runner->members, runner->formation->salt,
                 (struct bucket *)ballot->payload);
    ballot->bytes = BUCKETS * sizeof(struct bucket);
    runner->agreement.merging =
        reduction_of(kernel_set_fastest(), TYPE_UINT64, OP_SUM, STAGE_WHOLE, (struct mean){0});
    runner->state = RUNNER_INQUIRING;
    return true;
}

static bool inquire(struct runner *runner)
{
    bool moved;
    const struct ballot *ballot = agreement_progress(&runner->agreement, runner->call, &moved);
    if (!ballot)
        return moved;

    const bool found = inquest_narrow(&runner->inquest, &runner->members, runner->formation,
                                      (const struct bucket *)ballot->payload, &runner->verdict);
    return found ? conclude(runner) : vote_on_buckets(runner);
}

static bool agree(struct runner *runner)
{
    bool moved;
    struct ballot *ballot = agreement_progress(&runner->agreement, runner->call, &moved);
    if (!ballot)
        return moved || (runner->pipeline.plan && pipeline_collect(&runner->pipeline));

    runner->first_post = (int64_t)((uint64_t)runner->epoch + (uint64_t)ballot->first_post);
    runner->entry.agreed = runner->epoch = clock_now();
    runner->planner.contested = ballot->contested;

    /* A peer cannot talk this node into a call that its own members did not agree on. */
    if (!verdict_agreed(&ballot->verdict))
        runner->verdict = ballot->verdict;
    if (!verdict_agreed(&runner->verdict))
        return conclude(runner);

    if (ballot->tally.checksum) {
        runner->inquest = inquest_open(runner->formation->size);
        return vote_on_buckets(runner);
    }
    if (is_varied(runner))
        make_varied_plan(runner, &ballot->tally);
    members_confirm(&runner->members);
    if (has_riders(runner))
        riding_disembark(&runner->members, &runner->ballot_segment, ballot);
    if (runner->plan.rides)
        return conclude(runner);

    pipeline_set_out(&runner->pipeline);
    runner->state = RUNNER_STREAMING;
    note_headway(runner, true);
    return true;
}

static bool stream(struct runner *runner)
{
    if (pipeline_is_done(&runner->pipeline))
        return conclude(runner);

    const bool moved = pipeline_progress(&runner->pipeline);
    if (moved)
        note_headway(runner, true);
    return moved;
}

static bool (*const steps[])(struct runner *) = {
    [RUNNER_AWAITING] = await_posts, [RUNNER_SERVING] = serve,     [RUNNER_VOTING] = vote,
    [RUNNER_AGREEING] = agree,       [RUNNER_INQUIRING] = inquire, [RUNNER_STREAMING] = stream,
};

bool runner_has_calls_to_run(const struct runner *runner)
{
    return runner->call < runner->broken_from && runner->call <= runner->held_after;
}

/* Enough for a small call to go from its posts to the wire, or to its outcome, in one turn. */
#define STEPS_PER_TURN 3

bool runner_progress(struct runner *runner)
{
    unsigned taken = 0;
    while (taken < STEPS_PER_TURN && runner_has_calls_to_run(runner) && !runner->wire.out_of_memory &&
           !runner->wire.severed && steps[runner->state](runner))
        taken++;
    return taken > 0;
}
