/* Reduce among nodes: each algorithm is a bcast run backwards. */
#include "daemon/algorithms/cost.h"
#include "daemon/algorithms/patterns/phases.h"
#include "daemon/algorithms/patterns/tree.h"

/* K-nomial tree reduction, the radix-k form of the binomial tree.
 * Cost: L rounds, (k - 1) L messages, (k - 1) L n bytes. */
static void knomial(struct schedule *schedule, const struct shape *shape)
{
    struct tree tree;
    tree_knomial(&tree, shape);
    tree_reduce(schedule, shape, &tree, whole_of(shape));
}

static struct cost knomial_cost(const struct cost_params *params)
{
    struct cost cost = bcast_knomial.cost(params);
    cost.worked = cost.bytes + cost.rounds * params->bytes;
    return cost;
}

const struct algorithm reduce_knomial = {
    "knomial", FOR(REDUCE), TRAIT_RADIX, knomial, knomial_cost, "the whole vector up a k-nomial tree",
};

static step_id gather(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial,
                      uint32_t round, uint32_t holder, step_id ready)
{
    const struct subgroup *subgroup = &knomial->subgroups[round];
    const struct span share = share_of(shape, knomial, round);
    const step_id first = schedule_mark(schedule);

    if (holder == NODE_NONE)
        return ready;
    if (holder != subgroup->digit)
        return schedule_send(schedule, knomial_peer(knomial, subgroup, holder),
                             part_of(shape, share, subgroup->width, subgroup->digit), ready);

    for (uint32_t digit = 0; digit < subgroup->width; digit++)
        if (digit != holder)
            schedule_receive(schedule, knomial_peer(knomial, subgroup, digit),
                             part_of(shape, share, subgroup->width, digit));
    return schedule_join(schedule, first, ready);
}

/* Rabenseifner's reduce, for radix k: a reduce-scatter, then a gather of the parts to the root.
 * Cost: up to 2L rounds, 2 (k - 1) L messages, 2n (1 - 1/P) bytes. */
static void scatter_gather(struct schedule *schedule, const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);
    const uint32_t root_index = knomial_of(shape->size, shape->radix, shape->root).index;

    step_id ready = phase_reduce_scatter(schedule, shape, &knomial, phase_fold(schedule, shape, &knomial));
    for (uint32_t round = knomial.rounds; round-- > 0;)
        ready = gather(schedule, shape, &knomial, round,
                       knomial_holder(&knomial, &knomial.subgroups[round], root_index), ready);
    if (knomial.proxy != NODE_NONE ? shape->self == shape->root : knomial.extra == shape->root)
        phase_unfold(schedule, &knomial, whole_of(shape), ready);
}

static struct cost scatter_gather_cost(const struct cost_params *params)
{
    return allreduce_scatter_allgather.cost(params);
}

const struct algorithm reduce_scatter_gather = {
    "scatter_gather", FOR(REDUCE),         TRAIT_RADIX,
    scatter_gather,   scatter_gather_cost, "k-nomial scatter-reduce, then gather",
};

/* Double binary tree (Sanders, Speck and Träff): each half of the vector is reduced up its own tree.
 * Cost: log2 P rounds, 2 messages, n bytes. */
static void double_tree(struct schedule *schedule, const struct shape *shape)
{
    for (uint32_t which = 0; which < 2; which++) {
        struct tree tree;
        tree_binary(&tree, shape, which, true);
        tree_reduce(schedule, shape, &tree, part_of(shape, whole_of(shape), 2, which));
    }
}

static struct cost up_cost(const struct cost_params *params)
{
    struct cost cost = double_tree_cost(params);
    cost.worked = 2 * params->bytes;
    return cost;
}

const struct algorithm reduce_double_tree = {
    "double_tree", FOR(REDUCE), 0, double_tree, up_cost, "up two binary trees, half in each",
};
