/* A runner's life: its making, its breaks and its pauses. steps.c has its calls. */
#include "daemon/engine/op/runner.h"

#include <errno.h>

#include "daemon/engine/op/agreement.h"

static void runner_move_on(struct runner *runner, uint64_t call);
static bool runner_has_calls_to_run(const struct runner *runner);

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    pipeline_close(&runner->pipeline);
    agreement_close(&runner->agreement);
    members_close(&runner->members);
    free(runner->wire.stations);
    free(runner->ballot_segment.bounds);
    free(runner);
}
DEFINE_CLEANUP(struct runner *, runner_free)

static int open_wire(struct runner *runner, const struct roll *roll)
{
    const Pb__Formation *formation = runner->formation;
    struct station *stations = runner->wire.stations = calloc(formation->n_parties, sizeof(*stations));
    size_t *bounds = runner->ballot_segment.bounds = calloc(2 * (formation->n_parties + 1), sizeof(*bounds));
    if (!stations || !bounds)
        return -ENOMEM;

    runner->ballot_segment.result_bounds = bounds + formation->n_parties + 1;
    for (size_t i = 0; i < formation->n_parties; i++)
        stations[i].node = roll_find(roll, formation->parties[i]->node);
    pipeline_open(&runner->pipeline, &runner->wire, &runner->members);
    return agreement_open(&runner->agreement, &runner->wire, formation->tuning);
}

int runner_new(const struct roll *roll, const Pb__Formation *formation, const struct board *board,
               struct account *account, struct regions *const *regions, struct runner **out)
{
    CLEANUP(runner_free) struct runner *runner = malloc(sizeof(*runner));
    if (!runner)
        return -ENOMEM;
    *runner = (struct runner){
        .board = board,
        .formation = formation,
        .planner = {.tuning = formation->tuning},
        .wire = {.formation = formation,
                 .generation = formation->generation,
                 .self = board->facts.node,
                 .size = board->facts.nodes,
                 .account = account,
                 .traffic = {.share = &account->share}},
        .naps = board_nap(board),
        .call = 1,
        .epoch = clock_now(),
        .broken_from = UINT64_MAX,
        .held_after = UINT64_MAX,
    };

    int r = members_open(&runner->members, board, formation, regions);
    if (r == 0)
        r = open_wire(runner, roll);
    if (r == 0)
        *out = TAKE(runner);
    return r;
}

void runner_detach(struct runner *runner)
{
    pipeline_end(&runner->pipeline);
    for (uint32_t i = 0; i < runner->wire.size; i++)
        route_close(&runner->wire.stations[i].route);
}

void runner_receive(struct runner *runner, struct link *from, const struct header *header,
                    const struct packet *packet)
{
    const struct wire *wire = &runner->wire;
    if (header->sender >= wire->size || wire->stations[header->sender].node != from->key.node ||
        header->call < runner->call || header->call >= runner->broken_from)
        return;

    if (header->segment & SEGMENT_AGREEMENT)
        agreement_receive(&runner->agreement, from, header, packet);
    else if (header->call == runner->call && runner->state >= RUNNER_AGREEING)
        pipeline_receive(&runner->pipeline, from, header, packet);
}

void runner_break(struct runner *runner, uint64_t first_call, Pb__Status status, const char *cause)
{
    const uint64_t unconcluded = runner->concluded + 1;
    first_call = MAX(first_call, unconcluded);
    if (first_call >= runner->broken_from)
        return;

    runner->broken_from = first_call;
    board_break(runner->board, first_call, status, cause);
    if (runner->call >= first_call) {
        runner->headway = 0;
        traffic_cancel(&runner->wire.traffic, runner->wire.rails);
        members_end(&runner->members);
        members_hang_up(&runner->members);
    }
}

/* The member has had its descriptor for a moment already, in which calls may have ended. */
void runner_watch(struct runner *runner, uint32_t member, int fd)
{
    members_watch(&runner->members, member, fd);
    if (runner->concluded > load_acquire(&board_seat(runner->board, member)->retired))
        members_signal(&runner->members, member);
    if (runner->call >= runner->broken_from)
        members_hang_up(&runner->members);
}

void runner_listen(struct runner *runner)
{
    const struct schedule *agreement = &runner->agreement.schedule;
    const struct station *stations = runner->wire.stations;
    const bool draining = runner->prev_unwanted || runner->prev_restrained;
    const bool waits = runner_is_held_up(runner, &runner->headway_at_beat) || draining;

    for (uint32_t i = 0; i < (waits ? runner->wire.size : agreement->contact_count); i++)
        route_listen(&stations[waits ? i : agreement->contacts[i].peer].route);
}

static bool is_quiet(struct wire *wire)
{
    bool drained = !wire->traffic.in_flight;
    for (uint32_t i = 0; i < wire->size && !wire->traffic.in_flight; i++)
        drained &= route_drain(&wire->stations[i].route);
    return drained;
}

bool runner_settle(struct runner *runner)
{
    return runner->wire.size == 1 || (runner->call >= runner->broken_from && is_quiet(&runner->wire));
}

void runner_inherit(struct runner *runner, uint64_t exchange)
{
    /* Members ring only once for each number. */
    runner->naps = (uint32_t)clock_now();
    runner->concluded = board_concluded(runner->board);
    runner->call = runner->concluded + 1;
    runner->agreement.exchange = exchange;
    runner->held_after = runner->concluded;
}

/* A call that is being served can stop anywhere, since the board's bookmark says where. No node can have
 * agreed to a later call than this one's. */
void runner_hold(struct runner *runner, uint64_t last_call)
{
    if (runner->held_after == UINT64_MAX)
        runner->held_after = runner->state > RUNNER_AGREEING ? runner->call : runner->call - 1;
    runner->held_after = MAX(runner->held_after, MIN(last_call, runner->call));
}

bool runner_drain(struct runner *runner, uint64_t exchange)
{
    if (runner_has_calls_to_run(runner) || !is_quiet(&runner->wire))
        return false;

    members_end(&runner->members);
    runner_detach(runner);
    runner_move_on(runner, runner->call);
    runner->agreement.exchange = MAX(runner->agreement.exchange, exchange);
    return true;
}

void runner_release(struct runner *runner)
{
    runner->held_after = UINT64_MAX;
}

static void note_headway(struct runner *runner, bool streams)
{
    atomic_store_explicit(&runner->headway, streams ? ++runner->moves : 0, memory_order_relaxed);
}

/* Has it await the posts of `call`. */
static void runner_move_on(struct runner *runner, uint64_t call)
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

static bool runner_has_calls_to_run(const struct runner *runner)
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
