/* Runs one group's calls, one after another. */
#include "daemon/engine/runner.h"

#include <errno.h>

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    pipeline_close(&runner->pipeline);
    agreement_close(&runner->agreement);
    members_close(&runner->members);
    free(runner->wire.stations);
    free(runner);
}
DEFINE_CLEANUP(struct runner *, runner_free)

static int open_wire(struct runner *runner, const struct roll *roll)
{
    const Pb__Formation *formation = runner->formation;
    struct station *stations = runner->wire.stations = calloc(formation->n_parties, sizeof(*stations));
    if (!stations)
        return -ENOMEM;

    for (size_t i = 0; i < formation->n_parties; i++) {
        const Pb__Party *party = formation->parties[i];
        stations[i] = (struct station){
            .node = roll_find(roll, party->node),
            .incarnation = party->incarnation,
            .address = address_from_message(party->data_address),
        };
    }
    pipeline_open(&runner->pipeline, &runner->wire, &runner->members, formation->tuning);
    return agreement_open(&runner->agreement, &runner->wire, &runner->members, formation->tuning);
}

int runner_new(const struct roll *roll, const Pb__Formation *formation, const struct board *board,
               struct regions *const *regions, struct runner **out)
{
    CLEANUP(runner_free) struct runner *runner = malloc(sizeof(*runner));
    if (!runner)
        return -ENOMEM;
    *runner = (struct runner){
        .board = board,
        .formation = formation,
        .wire = {.generation = formation->generation, .self = board->facts.node, .size = board->facts.nodes},
        .naps = board_nap(board),
        .call = 1,
        .broken_from = UINT64_MAX,
    };

    int r = members_open(&runner->members, board, regions);
    if (r == 0 && board->facts.nodes > 1)
        r = open_wire(runner, roll);
    if (r == 0)
        *out = TAKE(runner);
    return r;
}

void runner_detach(struct runner *runner)
{
    pipeline_end(&runner->pipeline);
    for (uint32_t i = 0; runner->wire.stations && i < runner->wire.size; i++)
        if (runner->wire.stations[i].link)
            link_put(TAKE(runner->wire.stations[i].link));
}

static void move_on(struct runner *runner, uint64_t call)
{
    runner->state = RUNNER_AWAITING;
    runner->call = call;
    runner->arrived = 0;
    runner->fragment = 0;
}

static bool conclude(struct runner *runner)
{
    store_release(&runner->concluded, runner->call);
    members_conclude(&runner->members, runner->call, &runner->verdict);
    members_end(&runner->members);
    pipeline_end(&runner->pipeline);
    move_on(runner, runner->call + 1);
    return true;
}

/* Members that stand alone run calls without the daemon, which catches up when it is next needed. */
static bool skip_lent_calls(struct runner *runner)
{
    const struct board *board = runner->board;
    const bool lent = runner->arrived == board->facts.members && !board_uses_regions(board, runner->call);

    /* Asked afterwards: once all have retired the call, its slots may hold a later one. */
    atomic_thread_fence(memory_order_acquire);
    const uint64_t unretired = board_retired(board) + 1;
    if (unretired > runner->call)
        move_on(runner, unretired);
    else if (lent)
        move_on(runner, runner->call + 1);
    else
        return false;
    return true;
}

static uint32_t node_of_rank(const Pb__Formation *formation, uint32_t rank)
{
    for (uint32_t node = 0; node < formation->n_parties; node++)
        for (size_t i = 0; i < formation->parties[node]->n_joiners; i++)
            if (formation->parties[node]->joiners[i]->rank == rank)
                return node;
    return 0;
}

static bool is_large(const struct runner *runner)
{
    return verdict_agreed(&runner->verdict) && !agreement_carries(&runner->agreement, &runner->members.call);
}

static bool await_posts(struct runner *runner)
{
    const struct board *board = runner->board;

    runner->arrived = board_first_absent(board, runner->call, runner->arrived);
    if (board_stands_alone(board) && skip_lent_calls(runner))
        return true;
    if (runner->arrived < board->facts.members)
        return false;

    runner->verdict = members_begin(&runner->members, runner->call);
    runner->state = board->facts.nodes == 1 ? RUNNER_SERVING : RUNNER_VOTING;
    if (board->facts.nodes > 1 && is_large(runner)) {
        const uint32_t root =
            node_of_rank(runner->formation, (uint32_t)runner->verdict.common.signature.root);
        runner->wire.out_of_memory = pipeline_begin(&runner->pipeline, runner->pool, root) < 0;
    }
    return true;
}

static bool serve(struct runner *runner)
{
    if (!verdict_agreed(&runner->verdict) || runner->fragment == runner->members.call.fragments)
        return conclude(runner);
    if (!members_serve(&runner->members, runner->fragment))
        return false;
    runner->fragment++;
    return true;
}

static bool vote(struct runner *runner)
{
    const struct local_call *call = &runner->members.call;
    struct ballot *ballot = agreement_ballot(&runner->agreement, runner->call);
    const bool gives_payload = verdict_agreed(&runner->verdict) && !is_large(runner) && call->source_count;

    if (gives_payload && !members_collect(&runner->members, 0, ballot->payload))
        return false;
    ballot->verdict = runner->verdict;
    ballot->bytes = gives_payload ? local_partial_bytes(call) : 0;
    runner->state = RUNNER_AGREEING;
    return true;
}

static bool agree(struct runner *runner)
{
    struct run *run = agreement_run(&runner->agreement, runner->call);
    const bool moved = run_progress(run);
    if (!run_is_done(run))
        return moved || (is_large(runner) && pipeline_collect(&runner->pipeline));

    /* A peer cannot talk this node into a call that its own members did not agree on. */
    const struct ballot *ballot = agreement_ballot(&runner->agreement, runner->call);
    if (!verdict_agreed(&ballot->verdict))
        runner->verdict = ballot->verdict;

    if (is_large(runner)) {
        runner->state = RUNNER_STREAMING;
        return true;
    }
    if (verdict_agreed(&runner->verdict) && runner->members.call.fragments)
        members_deliver(&runner->members, 0, ballot->payload);
    return conclude(runner);
}

static bool stream(struct runner *runner)
{
    return pipeline_is_done(&runner->pipeline) ? conclude(runner) : pipeline_progress(&runner->pipeline);
}

static bool (*const steps[])(struct runner *) = {
    [RUNNER_AWAITING] = await_posts, [RUNNER_SERVING] = serve,    [RUNNER_VOTING] = vote,
    [RUNNER_AGREEING] = agree,       [RUNNER_STREAMING] = stream,
};

/* Enough for a small call to go from its posts to the wire, or to its outcome, in one turn. */
#define STEPS_PER_TURN 3

bool runner_progress(struct runner *runner)
{
    unsigned taken = 0;
    while (taken < STEPS_PER_TURN && runner->call < runner->broken_from && !runner->wire.out_of_memory &&
           steps[runner->state](runner))
        taken++;
    return taken > 0;
}

void runner_receive(struct runner *runner, const struct link *from, const struct header *header,
                    const struct packet *packet)
{
    const struct wire *wire = &runner->wire;
    if (!wire->stations || header->sender >= wire->size ||
        wire->stations[header->sender].node != from->key.node || header->call < runner->call ||
        header->call >= runner->broken_from)
        return;

    struct run *run = NULL;
    if (header->segment == SEGMENT_AGREEMENT && header->call <= runner->call + 1)
        run = agreement_run(&runner->agreement, header->call);
    else if (header->call == runner->call)
        run = pipeline_run(&runner->pipeline, header->segment);
    if (run)
        run_receive(run, header, packet);
}

void runner_break(struct runner *runner, uint64_t first_call, Pb__Status status, const char *cause)
{
    const uint64_t unconcluded = runner->concluded + 1;
    first_call = MAX(first_call, unconcluded);
    if (first_call >= runner->broken_from)
        return;

    runner->broken_from = first_call;
    if (runner->call >= first_call)
        members_end(&runner->members);
    board_break(runner->board, first_call, status, cause);
}

bool runner_is_settled(const struct runner *runner)
{
    return runner->wire.size == 1 || (runner->call >= runner->broken_from && runner->wire.in_flight == 0);
}
