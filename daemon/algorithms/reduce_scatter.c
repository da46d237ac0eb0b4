/* Reduce-scatter among nodes. */
#include "daemon/algorithms/cost.h"
#include "daemon/algorithms/patterns/phases.h"
#include "daemon/algorithms/patterns/ring.h"

#define REDUCE_SCATTERS (FOR(REDUCE_SCATTER) | FOR(REDUCE_SCATTERV))

/* Recursive halving (Thakur et al.), for radix k. It is the k-nomial allgather in reverse: after each
 * round, a node holds partial results for a shorter range of blocks.
 * Cost: L rounds, (k - 1) L messages, n (1 - 1/P) bytes. */
static void knomial(struct schedule *schedule, const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);

    step_id ready = phase_fold(schedule, shape, &knomial);
    for (uint32_t round = knomial.rounds; round-- > 0;) {
        const struct subgroup *subgroup = &knomial.subgroups[round];
        struct span ranges[RADIX_MAX];
        for (uint32_t digit = 0; digit < subgroup->width; digit++)
            ranges[digit] = range_of(shape, &knomial, subgroup, digit);
        ready = phase_reduce(schedule, &knomial, subgroup, ranges, ready);
    }
    phase_unfold(schedule, &knomial,
                 block_of(shape, knomial.extra == NODE_NONE ? shape->self : knomial.extra), ready);
}

/* A proxy receives its extra's blocks on the same link as its peers' data, so the path adds both. */
static struct cost knomial_cost(const struct cost_params *params)
{
    const struct knomial_terms terms = knomial_terms_of(params);
    const double folded = terms.folds * params->bytes;
    struct cost cost = allgather_knomial.cost(params);

    cost.path = cost.bytes + others(params) * folded;
    cost.worked = cost.bytes + folded + terms.held * params->bytes / params->size;
    return cost;
}

const struct algorithm reduce_scatter_knomial = {
    "knomial", REDUCE_SCATTERS, TRAIT_RADIX, knomial, knomial_cost, "trades ever shorter stretches of blocks",
};

/* Ring reduce-scatter.
 * Cost: P - 1 rounds, P - 1 messages, n (1 - 1/P) bytes. */
static void ring(struct schedule *schedule, const struct shape *shape)
{
    ring_reduce_scatter(schedule, shape, RING_WHOLE);
}

static struct cost ring_cost(const struct cost_params *params)
{
    struct cost cost = allgather_ring.cost(params);
    cost.worked = 2 * cost.bytes;
    return cost;
}

const struct algorithm reduce_scatter_ring = {
    "ring", REDUCE_SCATTERS, 0, ring, ring_cost, "once round a ring",
};

/* Bidirectional ring: half of each block travels in each direction.
 * Cost: P - 1 rounds, 2 (P - 1) messages, n (1 - 1/P) bytes. */
static void two_rings(struct schedule *schedule, const struct shape *shape)
{
    ring_reduce_scatter(schedule, shape, RING_FORWARD_HALF);
    ring_reduce_scatter(schedule, shape, RING_BACKWARD_HALF);
}

static struct cost two_rings_cost(const struct cost_params *params)
{
    struct cost cost = ring_cost(params);
    cost.messages *= 2;
    return cost;
}

const struct algorithm reduce_scatter_two_rings = {
    "bidirectional_ring", REDUCE_SCATTERS, 0, two_rings, two_rings_cost, "half of each block each way round",
};
