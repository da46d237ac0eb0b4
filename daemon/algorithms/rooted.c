/* Gather and scatter among nodes. */
#include "daemon/algorithms/cost.h"
#include "daemon/algorithms/patterns/tree.h"
#include "daemon/algorithms/patterns/window.h"

static void move_branches(struct schedule *schedule, const struct shape *shape, const struct tree *tree,
                          enum step_kind kind, step_id after)
{
    for (const struct level *level = tree->level; level < tree->level + tree->levels; level++)
        for (const struct branch *branch = level->branches; branch < level->branches + level->width; branch++)
            if (branch->node != shape->self)
                schedule_transfer(schedule, kind, branch->node, blocks_of(shape, branch->first, branch->end),
                                  after);
}

/* K-nomial tree gather. It needs the sizes of other nodes' blocks, so it cannot run gatherv.
 * Cost: L rounds, (k - 1) L messages, n (1 - 1/P) bytes. */
static void gather_by_tree(struct schedule *schedule, const struct shape *shape)
{
    struct tree tree;
    tree_knomial(&tree, shape);

    move_branches(schedule, shape, &tree, STEP_RECEIVE, STEP_NONE);
    if (tree.parent != NODE_NONE)
        schedule_send(schedule, tree.parent, blocks_of(shape, tree.own.first, tree.own.end),
                      schedule_join(schedule, 0, STEP_NONE));
}

/* K-nomial tree scatter: the gather in reverse, with the same cost. It cannot run scatterv. */
static void scatter_by_tree(struct schedule *schedule, const struct shape *shape)
{
    struct tree tree;
    tree_knomial(&tree, shape);

    step_id ready = STEP_NONE;
    if (tree.parent != NODE_NONE)
        ready = schedule_receive(schedule, tree.parent, blocks_of(shape, tree.own.first, tree.own.end));
    move_branches(schedule, shape, &tree, STEP_SEND, ready);
}

/* On the longest chain, each node is in the shortest range of a level, and the next node is in the
 * longest. */
static struct cost by_tree_cost(const struct cost_params *params)
{
    struct cost cost = tree_cost(params);
    uint32_t blocks = 0;
    for (uint32_t nodes = params->size; nodes > 1; nodes = howmany(nodes, params->radix))
        blocks += nodes - MAX(nodes / params->radix, 1);

    cost.bytes = others(params) * params->bytes;
    cost.path = blocks * params->bytes / params->size;
    return cost;
}

const struct algorithm gather_knomial = {
    "knomial", FOR(GATHER), TRAIT_RADIX, gather_by_tree, by_tree_cost, "up a k-nomial tree",
};

const struct algorithm scatter_knomial = {
    "knomial", FOR(SCATTER), TRAIT_RADIX, scatter_by_tree, by_tree_cost, "down a k-nomial tree",
};

/* Linear gather. To avoid incast, nodes beyond the first window wait for an empty message from the root.
 * The root sends one each time an earlier node's block arrives.
 * Cost: 2 (P - 1) / w - 1 rounds, P - 1 messages, n (1 - 1/P) bytes. */
static void gather_directly(struct schedule *schedule, const struct shape *shape)
{
    const uint32_t place = (shape->self + shape->size - shape->root) % shape->size;
    const struct span own = block_of(shape, shape->self);
    struct window window;

    if (place && own.length)
        schedule_send(schedule, shape->root, own,
                      place > shape->window ? schedule_receive(schedule, shape->root, SPAN_NONE) : STEP_NONE);

    window_open(&window, schedule, shape, STEP_NONE);
    for (uint32_t turn = 1; !place && turn < shape->size; turn++, window_turn(&window)) {
        const struct span block = block_of(shape, node_at(shape, turn));
        if (block.length && turn > shape->window)
            schedule_send(schedule, node_at(shape, turn), SPAN_NONE, window.after);
        window_transfer(&window, STEP_RECEIVE, node_at(shape, turn), block);
    }
}

static struct cost gather_directly_cost(const struct cost_params *params)
{
    struct cost cost = direct_cost(params);
    cost.rounds = 2 * cost.rounds - 1;
    return cost;
}

const struct algorithm gather_direct = {
    "direct",        FOR(GATHER) | FOR(GATHERV), TRAIT_WINDOW,
    gather_directly, gather_directly_cost,       "each block straight to the root",
};

/* Linear scatter: the root sends each node its block, w at a time.
 * Cost: (P - 1) / w rounds, P - 1 messages, n (1 - 1/P) bytes. */
static void scatter_directly(struct schedule *schedule, const struct shape *shape)
{
    struct window window;
    window_open(&window, schedule, shape, STEP_NONE);

    if (shape->self != shape->root)
        return window_transfer(&window, STEP_RECEIVE, shape->root, block_of(shape, shape->self));
    for (uint32_t turn = 1; turn < shape->size; turn++, window_turn(&window))
        window_transfer(&window, STEP_SEND, node_at(shape, turn), block_of(shape, node_at(shape, turn)));
}

const struct algorithm scatter_direct = {
    "direct",    FOR(SCATTER) | FOR(SCATTERV),        TRAIT_WINDOW, scatter_directly,
    direct_cost, "each block straight from the root",
};
