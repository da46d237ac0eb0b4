/* Bcast among nodes. */
#include "daemon/algorithms/cost.h"
#include "daemon/algorithms/patterns/phases.h"
#include "daemon/algorithms/patterns/tree.h"

/* K-nomial tree broadcast, the radix-k form of the binomial tree.
 * Cost: L rounds, (k - 1) L messages, (k - 1) L n bytes. */
static void knomial(struct schedule *schedule, const struct shape *shape)
{
    struct tree tree;
    tree_knomial(&tree, shape);
    tree_bcast(schedule, shape, &tree, whole_of(shape), STEP_NONE);
}

static struct cost knomial_cost(const struct cost_params *params)
{
    struct cost cost = tree_cost(params);
    cost.bytes = cost.messages * params->bytes;
    return cost;
}

const struct algorithm bcast_knomial = {
    "knomial", FOR(BCAST), TRAIT_RADIX, knomial, knomial_cost, "the whole vector down a k-nomial tree",
};

static step_id scatter(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial,
                       uint32_t round, uint32_t holder, step_id ready)
{
    const struct subgroup *subgroup = &knomial->subgroups[round];
    const struct span share = share_of(shape, knomial, round);

    if (holder == NODE_NONE)
        return ready;
    if (holder != subgroup->digit)
        return schedule_receive(schedule, knomial_peer(knomial, subgroup, holder),
                                part_of(shape, share, subgroup->width, subgroup->digit));

    for (uint32_t digit = 0; digit < subgroup->width; digit++)
        if (digit != holder)
            schedule_send(schedule, knomial_peer(knomial, subgroup, digit),
                          part_of(shape, share, subgroup->width, digit), ready);
    return ready;
}

/* Van de Geijn's broadcast (see Thakur et al.), for radix k. The root's vector is scattered until each
 * node has one part. An allgather then runs the same rounds in reverse.
 * Cost: up to 2L rounds, 2 (k - 1) L messages, 2n (1 - 1/P) bytes. */
static void scatter_allgather(struct schedule *schedule, const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);
    const uint32_t root_index = knomial_of(shape->size, shape->radix, shape->root).index;
    const bool extra_is_root =
        knomial.proxy != NODE_NONE ? shape->self == shape->root : knomial.extra == shape->root;
    uint32_t holders[ROUNDS_MAX];
    step_id ready = STEP_NONE;

    if (extra_is_root && shape->self == shape->root)
        schedule_send(schedule, knomial.proxy, whole_of(shape), STEP_NONE);
    else if (extra_is_root)
        ready = schedule_receive(schedule, knomial.extra, whole_of(shape));

    for (uint32_t round = 0; round < knomial.rounds; round++) {
        holders[round] = knomial_holder(&knomial, &knomial.subgroups[round], root_index);
        ready = scatter(schedule, shape, &knomial, round, holders[round], ready);
    }
    for (uint32_t round = knomial.rounds; round-- > 0;)
        ready = phase_allgather(schedule, shape, &knomial, round, holders[round], ready);
    if (!extra_is_root)
        phase_unfold(schedule, &knomial, whole_of(shape), ready);
}

/* If the last round has two nodes, the holder sends both parts at once, which saves a round. Extras add up
 * to two rounds: one may be the root, and another the last to receive. */
static struct cost scatter_allgather_cost(const struct cost_params *params)
{
    const struct knomial_terms terms = knomial_terms_of(params);
    const double extras = MIN(2, params->size - terms.core);
    struct cost cost = allreduce_scatter_allgather.cost(params);

    cost.rounds = 2 * terms.rounds - (terms.last_width == 2) + extras;
    cost.path = cost.bytes + (extras - terms.folds) * params->bytes;
    cost.worked = 0;
    return cost;
}

const struct algorithm bcast_scatter_allgather = {
    "scatter_allgather",
    FOR(BCAST),
    TRAIT_RADIX,
    scatter_allgather,
    scatter_allgather_cost,
    "k-nomial scatter, then allgather",
};

/* Double binary tree (Sanders, Speck and Träff): each half of the vector goes down its own tree.
 * Cost: log2 P rounds, 2 messages, n bytes. */
static void double_tree(struct schedule *schedule, const struct shape *shape)
{
    for (uint32_t which = 0; which < 2; which++) {
        struct tree tree;
        tree_binary(&tree, shape, which, true);
        tree_bcast(schedule, shape, &tree, part_of(shape, whole_of(shape), 2, which), STEP_NONE);
    }
}

const struct algorithm bcast_double_tree = {
    "double_tree", FOR(BCAST), 0, double_tree, double_tree_cost, "down two binary trees, half in each",
};
