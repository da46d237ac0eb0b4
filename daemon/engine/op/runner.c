/* A runner's life: its making, its breaks and its pauses. steps.c has its calls. */
#include "daemon/engine/op/runner.h"

#include <errno.h>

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
