/* Allgather among nodes. */
#include "daemon/algorithms/cost.h"
#include "daemon/algorithms/patterns/phases.h"
#include "daemon/algorithms/patterns/ring.h"
#include "daemon/algorithms/patterns/window.h"

#define ALLGATHERS (FOR(ALLGATHER) | FOR(ALLGATHERV))

/* Recursive doubling (Thakur et al.), for radix k. In each round, a node exchanges the range of blocks
 * that it has for the adjacent ranges.
 * Cost: L rounds, (k - 1) L messages, n (1 - 1/P) bytes. */
static void knomial(struct schedule *schedule, const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);
    step_id ready = STEP_NONE;

    if (knomial.proxy != NODE_NONE)
        schedule_send(schedule, knomial.proxy, block_of(shape, shape->self), STEP_NONE);
    if (knomial.extra != NODE_NONE)
        ready = schedule_receive(schedule, knomial.extra, block_of(shape, knomial.extra));

    for (const struct subgroup *subgroup = knomial.subgroups; subgroup < knomial.subgroups + knomial.rounds;
         subgroup++) {
        const step_id first = schedule_mark(schedule);
        for (uint32_t turn = 1; turn < subgroup->width; turn++) {
            const uint32_t digit = (subgroup->digit + turn) % subgroup->width;
            const uint32_t peer = knomial_peer(&knomial, subgroup, digit);
            schedule_send(schedule, peer, range_of(shape, &knomial, subgroup, subgroup->digit), ready);
            schedule_receive(schedule, peer, range_of(shape, &knomial, subgroup, digit));
        }
        ready = schedule_join(schedule, first, ready);
    }
    phase_unfold(schedule, &knomial, whole_of(shape), ready);
}

/* The first proxy is the busiest. It waits for one block before it starts. */
static struct cost knomial_cost(const struct cost_params *params)
{
    const struct knomial_terms terms = knomial_terms_of(params);
    const double block = params->bytes / params->size,
                 bytes = terms.passed * block + terms.folds * params->bytes;
    return (struct cost){terms.rounds + 2 * terms.folds, terms.peers + terms.folds, bytes,
                         .path = bytes + terms.folds * block};
}

const struct algorithm allgather_knomial = {
    "knomial", ALLGATHERS, TRAIT_RADIX, knomial, knomial_cost, "trades ever longer stretches of blocks",
};

/* Ring allgather (Thakur et al.).
 * Cost: P - 1 rounds, P - 1 messages, n (1 - 1/P) bytes. */
static void ring(struct schedule *schedule, const struct shape *shape)
{
    ring_allgather(schedule, shape, STEP_NONE);
}

static struct cost ring_cost(const struct cost_params *params)
{
    return (struct cost){params->size - 1, params->size - 1, .bytes = others(params) * params->bytes};
}

const struct algorithm allgather_ring = {"ring", ALLGATHERS, 0, ring, ring_cost, "once round a ring"};

/* A range of blocks that wraps around goes as two messages, which avoids rotating the buffer. */
static void move_blocks(struct schedule *schedule, const struct shape *shape, enum step_kind kind,
                        uint32_t peer, uint32_t first, uint32_t count, step_id after)
{
    schedule_transfer(schedule, kind, peer, blocks_of(shape, first, MIN(first + count, shape->size)), after);
    if (first + count > shape->size)
        schedule_transfer(schedule, kind, peer, blocks_of(shape, 0, first + count - shape->size), after);
}

/* Bruck's allgather (Bruck et al.), for radix k. A node has `held` consecutive blocks, starting with its
 * own, and each round multiplies that number by k. It needs no extra nodes for any P.
 * Cost: L rounds, up to 2 (k - 1) L messages, n (1 - 1/P) bytes. */
static void bruck(struct schedule *schedule, const struct shape *shape)
{
    step_id ready = STEP_NONE;

    for (int64_t held = 1; held < shape->size; held *= shape->radix) {
        const step_id first = schedule_mark(schedule);
        for (int64_t away = held; away < MIN(held * shape->radix, shape->size); away += held) {
            const uint32_t count = (uint32_t)MIN(held, shape->size - away), from = node_at(shape, away);
            move_blocks(schedule, shape, STEP_SEND, node_at(shape, -away), shape->self, count, ready);
            move_blocks(schedule, shape, STEP_RECEIVE, from, from, count, ready);
        }
        ready = schedule_join(schedule, first, ready);
    }
}

/* The last node is the busiest, because every range of two or more blocks that it sends wraps around. */
static struct cost bruck_cost(const struct cost_params *params)
{
    uint64_t messages = MIN(params->radix, params->size) - 1;
    for (uint64_t held = params->radix; held < params->size; held *= params->radix)
        messages += MIN(params->radix - 1, (params->size - 1) / held) +
                    MIN(params->radix - 1, (params->size - 2) / held);
    return (struct cost){logarithm(params->size, params->radix), (double)messages,
                         .bytes = others(params) * params->bytes};
}

const struct algorithm allgather_bruck = {
    "bruck", ALLGATHERS, TRAIT_RADIX,
    bruck,   bruck_cost, "logarithmic for any number of nodes, with no extras",
};

/* Linear allgather: each node sends its block to every other, w peers at a time.
 * Cost: (P - 1) / w rounds, P - 1 messages, n (1 - 1/P) bytes. */
static void direct(struct schedule *schedule, const struct shape *shape)
{
    struct window window;
    window_open(&window, schedule, shape, STEP_NONE);

    for (int64_t turn = 1; turn < shape->size; turn++, window_turn(&window)) {
        window_transfer(&window, STEP_SEND, node_at(shape, turn), block_of(shape, shape->self));
        window_transfer(&window, STEP_RECEIVE, node_at(shape, -turn), block_of(shape, node_at(shape, -turn)));
    }
}

const struct algorithm allgather_direct = {
    "direct", ALLGATHERS, TRAIT_WINDOW, direct, direct_cost, "each block straight to every node",
};
