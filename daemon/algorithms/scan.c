/* Scan and exscan among runs of consecutive ranks, of which a node may have several. */
#include "daemon/algorithms/cost.h"

/* A partial result: where it is, and the step that produces it. */
struct partial {
    struct span span;
    step_id ready;
};

/* One of this node's runs. After the round of distance d, both partials cover the previous 2d - 1 runs. */
struct own_run {
    uint32_t run;
    struct partial inclusive, exclusive, arriving;
};

static struct partial combine(struct schedule *schedule, struct span out, struct partial earlier,
                              struct partial later)
{
    const step_id step =
        schedule_reduce(schedule, out, (struct span[]){earlier.span, later.span}, 2, earlier.ready);
    return (struct partial){out, schedule_also_after(schedule, step, later.ready)};
}

/* Every run passes its inclusive partial to the run `distance` later. Two nodes list their runs in the same
 * order, so their messages match. */
static void pass(struct schedule *schedule, const struct shape *shape, struct own_run *runs, uint32_t count,
                 uint32_t distance)
{
    const struct own_run *earlier = runs;

    for (struct own_run *own = runs; own < runs + count; own++) {
        if (own->run + distance < shape->runs && shape->run_nodes[own->run + distance] != shape->self)
            schedule_send(schedule, shape->run_nodes[own->run + distance], own->inclusive.span,
                          own->inclusive.ready);
        if (own->run < distance)
            continue;

        const uint32_t from = shape->run_nodes[own->run - distance];
        while (earlier->run < own->run - distance)
            earlier++;
        own->arriving = earlier->inclusive;
        if (from != shape->self) {
            own->arriving.span = schedule_scratch(schedule, whole_of(shape).length);
            own->arriving.ready = schedule_receive(schedule, from, own->arriving.span);
        }
    }
}

static void absorb(struct schedule *schedule, const struct shape *shape, struct own_run *own,
                   uint32_t distance)
{
    struct partial *exclusive = &own->exclusive;
    if (distance == 1)
        exclusive->ready =
            schedule_copy(schedule, exclusive->span, &own->arriving.span, 1, own->arriving.ready);
    else
        *exclusive = combine(schedule, exclusive->span, own->arriving, *exclusive);

    if (own->run + 2 * distance < shape->runs)
        own->inclusive = combine(schedule, schedule_scratch(schedule, exclusive->span.length), own->arriving,
                                 own->inclusive);
}

/* Recursive-doubling scan (Hillis and Steele), over the R runs of consecutive ranks.
 * Cost for each of a node's runs: log2 R rounds, log2 R messages, and a vector per message. */
static void doubling(struct schedule *schedule, const struct shape *shape)
{
    const size_t bytes = whole_of(shape).length;
    CLEANUP(free) struct own_run *runs = calloc(shape->runs, sizeof(*runs));
    uint32_t count = 0;
    schedule->failed |= !runs;

    for (uint32_t run = 0; runs && run < shape->runs; run++) {
        if (shape->run_nodes[run] != shape->self)
            continue;
        runs[count] = (struct own_run){run,
                                       {{BUFFER_DATA, count * bytes, bytes}, STEP_NONE},
                                       .exclusive = {{BUFFER_RESULT, count * bytes, bytes}, STEP_NONE}};
        count++;
    }
    for (uint32_t distance = 1; count && distance < shape->runs; distance *= 2) {
        pass(schedule, shape, runs, count, distance);
        for (struct own_run *own = runs; own < runs + count; own++)
            if (own->run >= distance)
                absorb(schedule, shape, own, distance);
    }
}

/* A chain uses each distance at most once, and its distances sum to less than `size`. The busiest run
 * receives in every round but the last, and sends its inclusive partial in `passes` rounds. */
static struct cost doubling_cost(const struct cost_params *params)
{
    const double messages = logarithm(params->size, 2),
                 passes = MAX(logarithm(howmany(params->size, 3), 2), 1);
    return (struct cost){logarithm(params->size + 1, 2) - 1, messages, messages * params->bytes,
                         .worked = (2 * (messages + passes) - 3) * params->bytes};
}

const struct algorithm scan_doubling = {
    "doubling", FOR(SCAN) | FOR(EXSCAN), 0,
    doubling,   doubling_cost,           "passes partial totals twice as far in each round",
};
