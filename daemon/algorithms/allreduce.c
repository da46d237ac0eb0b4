/* Allreduce among nodes. */
#include "daemon/algorithms/cost.h"
#include "daemon/algorithms/patterns/phases.h"
#include "daemon/algorithms/patterns/ring.h"
#include "daemon/algorithms/patterns/tree.h"
#include "daemon/algorithms/patterns/window.h"

/* Recursive doubling (Thakur et al.), for radix k. In each round, a node exchanges its whole vector with k
 * - 1 peers. The agreement also uses this schedule.
 * Cost: L rounds, (k - 1) L messages, (k - 1) L n bytes. */
static void knomial(struct schedule *schedule, const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);
    struct span wholes[RADIX_MAX];
    for (uint32_t digit = 0; digit < RADIX_MAX; digit++)
        wholes[digit] = whole_of(shape);

    step_id ready = phase_fold(schedule, shape, &knomial);
    for (uint32_t round = 0; round < knomial.rounds; round++)
        ready = phase_reduce(schedule, &knomial, &knomial.subgroups[round], wholes, ready);
    phase_unfold(schedule, &knomial, whole_of(shape), ready);
}

static struct cost knomial_cost(const struct cost_params *params)
{
    const struct knomial_terms terms = knomial_terms_of(params);
    const double messages = terms.peers + terms.folds;
    return (struct cost){terms.rounds + 2 * terms.folds, messages, messages * params->bytes,
                         (messages + terms.folds) * params->bytes,
                         (messages + terms.rounds + terms.folds) * params->bytes};
}

const struct algorithm allreduce_knomial = {
    "knomial", FOR(ALLREDUCE), TRAIT_RADIX, knomial, knomial_cost, "trades the whole vector in each round",
};

const struct algorithm piggyback = {
    "agreement",
    FOR(BARRIER) | FOR(FANIN) | FOR(FANOUT) | FOR(BCAST) | FOR(ALLREDUCE) | FOR(REDUCE) |
        FOR(REDUCE_SCATTER) | FOR(ALLGATHER) | FOR(GATHER) | FOR(SCATTER) | FOR(ALLTOALL),
    .cost = knomial_cost,
    .summary = "up to 64 KiB in all ride in the exchange of signatures",
};

/* Rabenseifner's algorithm, for radix k: a reduce-scatter by recursive splitting of the vector, then an
 * allgather that runs the same rounds in reverse.
 * Cost: 2L rounds, 2 (k - 1) L messages, 2n (1 - 1/P) bytes. */
static void scatter_allgather(struct schedule *schedule, const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);

    step_id ready = phase_reduce_scatter(schedule, shape, &knomial, phase_fold(schedule, shape, &knomial));
    /* A reduced part overwrites a part that this node sent. That is safe, because the peer cannot have
     * reduced it before that send arrived. */
    for (uint32_t round = knomial.rounds; round-- > 0;)
        ready = phase_allgather(schedule, shape, &knomial, round, NODE_NONE, ready);
    phase_unfold(schedule, &knomial, whole_of(shape), ready);
}

/* A proxy receives its extra's vector on the same link as the reduce-scatter's data, so the path adds
 * both. */
static struct cost scatter_allgather_cost(const struct cost_params *params)
{
    const struct knomial_terms terms = knomial_terms_of(params);
    const double traded = 2 * (1 - 1 / terms.core) * params->bytes, folded = terms.folds * params->bytes;
    return (struct cost){2 * (terms.rounds + terms.folds), 2 * terms.peers + terms.folds, traded + folded,
                         traded + 2 * folded + terms.folds * traded / 2,
                         terms.shares * params->bytes + 2 * folded};
}

const struct algorithm allreduce_scatter_allgather = {
    "scatter_allgather", FOR(ALLREDUCE),         TRAIT_RADIX,
    scatter_allgather,   scatter_allgather_cost, "k-nomial scatter-reduce, then allgather",
};

/* Ring allreduce (Patarasuk and Yuan): a ring reduce-scatter, then a ring allgather.
 * Cost: 2 (P - 1) rounds, 2 (P - 1) messages, 2n (1 - 1/P) bytes. */
static void ring(struct schedule *schedule, const struct shape *shape)
{
    ring_allgather(schedule, shape, ring_reduce_scatter(schedule, shape, RING_WHOLE));
}

static struct cost ring_cost(const struct cost_params *params)
{
    const double hops = 2.0 * (params->size - 1), bytes = 2 * others(params) * params->bytes;
    return (struct cost){hops, hops, bytes, .worked = bytes};
}

const struct algorithm allreduce_ring = {
    "ring", FOR(ALLREDUCE), 0, ring, ring_cost, "twice round a ring: the fewest bytes, and the most rounds",
};

/* Double binary tree (Sanders, Speck and Träff). Each half of the vector is reduced up its own tree and
 * broadcast down it. Two nodes may be neighbours in both trees, so every node adds the first tree's steps
 * first, to keep messages matched.
 * Cost: 2 log2 P rounds, 4 messages, 2n bytes. */
static void double_tree(struct schedule *schedule, const struct shape *shape)
{
    for (uint32_t which = 0; which < 2; which++) {
        const struct span half = part_of(shape, whole_of(shape), 2, which);
        struct tree tree;
        tree_binary(&tree, shape, which, false);
        tree_bcast(schedule, shape, &tree, half, tree_reduce(schedule, shape, &tree, half));
    }
}

/* The path is shorter by a level where the trees are not full. */
static struct cost up_and_down_cost(const struct cost_params *params)
{
    const double rounds = 2.0 * (logarithm(params->size + 1, 2) - 1), messages = MIN(4, params->size);
    const double half = params->bytes / 2;
    return (struct cost){rounds, messages, messages * half,
                         (rounds - !powerof2(params->size + 1)) * params->bytes, MIN(3, params->size) * half};
}

const struct algorithm allreduce_double_tree = {
    "double_tree", FOR(ALLREDUCE),   0,
    double_tree,   up_and_down_cost, "up and down two binary trees, half in each",
};

/* One-sided sliding window. Each node gets its own block from every other node, w at a time, reduces the
 * copies, and puts the result back.
 * Cost: 2 (P - 1) / w rounds, 2 (P - 1) messages, 2n (1 - 1/P) bytes. */
static void sliding_window(struct schedule *schedule, const struct shape *shape)
{
    const struct span own = block_of(shape, shape->self);
    const struct span fetched = schedule_scratch(schedule, shape->size * own.length);
    struct window window;

    window_open(&window, schedule, shape, STEP_NONE);
    for (uint32_t turn = 1; turn < shape->size; turn++, window_turn(&window))
        window_transfer(&window, STEP_GET, node_at(shape, turn),
                        part_of(shape, fetched, shape->size, node_at(shape, turn)));

    const step_id total = schedule_reduce(schedule, own, NULL, 0, schedule_join(schedule, 0, STEP_NONE));
    for (uint32_t node = 0; node < shape->size; node++)
        schedule_add_source(schedule, node == shape->self ? own : part_of(shape, fetched, shape->size, node));

    window_open(&window, schedule, shape, total);
    for (uint32_t turn = 1; turn < shape->size; turn++, window_turn(&window))
        window_transfer(&window, STEP_PUT, node_at(shape, turn), own);

    /* Expose each block twice: once for the peer's get, and once for its put. */
    for (uint32_t node = 0; node < shape->size; node++)
        for (int use = 0; use < 2 && node != shape->self && block_of(shape, node).length; use++)
            schedule_transfer(schedule, STEP_EXPOSE, node, block_of(shape, node), STEP_NONE);
}

static struct cost sliding_window_cost(const struct cost_params *params)
{
    const struct cost once = direct_cost(params);
    return (struct cost){2 * once.rounds, 2 * once.messages, 2 * once.bytes, .worked = params->bytes};
}

const struct algorithm allreduce_sliding_window = {
    "sliding_window", FOR(ALLREDUCE),      TRAIT_WINDOW | TRAIT_ONE_SIDED,
    sliding_window,   sliding_window_cost, "gets one block from every node, and puts its total back",
};
