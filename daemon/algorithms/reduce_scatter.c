/* Reduce-scatter among nodes. */
#include "daemon/algorithms/cost.h"
#include "daemon/algorithms/patterns/phases.h"
#include "daemon/algorithms/patterns/ring.h"

#define REDUCE_SCATTERS (FOR(REDUCE_SCATTER) | FOR(REDUCE_SCATTERV))

/* The k-nomial allgather run backwards: each round leaves a node the totals of a shorter stretch. */
static void knomial(struct schedule *schedule, const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);

    step_id ready = phase_fold(schedule, shape, &knomial);
    for (uint32_t round = knomial.rounds; round-- > 0;) {
        const struct meeting *meeting = &knomial.meetings[round];
        struct span stretches[RADIX_MAX];
        for (uint32_t digit = 0; digit < meeting->width; digit++)
            stretches[digit] = stretch_of(shape, &knomial, meeting, digit);
        ready = phase_reduce(schedule, &knomial, meeting, stretches, ready);
    }
    phase_unfold(schedule, &knomial,
                 block_of(shape, knomial.extra == NODE_NONE ? shape->self : knomial.extra), ready);
}

/* What the others send to a proxy shares its link with its extra's blocks, and so holds it up. */
static struct cost knomial_cost(const struct load *load)
{
    const struct exchange exchange = exchange_of(load);
    const double folded = exchange.folds * load->bytes;
    struct cost cost = allgather_knomial.cost(load);

    cost.path = cost.bytes + others(load) * folded;
    cost.worked = cost.bytes + folded + exchange.held * load->bytes / load->size;
    return cost;
}

const struct algorithm reduce_scatter_knomial = {
    "knomial", REDUCE_SCATTERS, TRAIT_RADIX, knomial, knomial_cost, "trades ever shorter stretches of blocks",
};

static void ring(struct schedule *schedule, const struct shape *shape)
{
    ring_reduce(schedule, shape, RING_WHOLE);
}

static struct cost ring_cost(const struct load *load)
{
    struct cost cost = allgather_ring.cost(load);
    cost.worked = 2 * cost.bytes;
    return cost;
}

const struct algorithm reduce_scatter_ring = {
    "ring", REDUCE_SCATTERS, 0, ring, ring_cost, "once round a ring",
};

static void two_rings(struct schedule *schedule, const struct shape *shape)
{
    ring_reduce(schedule, shape, RING_FORWARD_HALF);
    ring_reduce(schedule, shape, RING_BACKWARD_HALF);
}

static struct cost two_rings_cost(const struct load *load)
{
    struct cost cost = ring_cost(load);
    cost.messages *= 2;
    return cost;
}

const struct algorithm reduce_scatter_two_rings = {
    "bidirectional_ring", REDUCE_SCATTERS, 0, two_rings, two_rings_cost, "half of each block each way round",
};
