/* K-nomial and binary trees, and broadcast and reduction over them. */
#include "daemon/algorithms/patterns/tree.h"

static struct level cut(struct branch whole, uint32_t radix)
{
    const uint64_t nodes = whole.end - whole.first;
    struct level level = {.width = (uint32_t)MIN(radix, nodes)};

    for (uint32_t i = 0; i < level.width; i++) {
        const uint32_t first = whole.first + (uint32_t)(nodes * i / level.width);
        const uint32_t end = whole.first + (uint32_t)(nodes * (i + 1) / level.width);
        level.branches[i] =
            (struct branch){whole.node >= first && whole.node < end ? whole.node : first, first, end};
    }
    return level;
}

void tree_knomial(struct tree *tree, const struct shape *shape)
{
    struct branch around = {shape->root, 0, shape->size};
    tree->parent = NODE_NONE;
    tree->own = around;
    tree->levels = 0;

    while (around.end - around.first > 1) {
        const struct level level = cut(around, shape->radix);
        const struct branch *inner = level.branches;
        while (inner->end <= shape->self)
            inner++;

        if (around.node == shape->self) {
            tree->level[tree->levels++] = level;
        } else if (inner->node == shape->self) {
            tree->parent = around.node;
            tree->own = *inner;
        }
        around = *inner;
    }
}

/* Numbers the nodes of a binary tree in order, from 1 to `count`. A position's lowest set bit gives its
 * height, so odd positions are leaves. The second tree shifts every node by one position. */
struct numbering {
    uint32_t count, shift;
    uint32_t left_out; /* the root, or NODE_NONE */
};

static uint32_t node_in(const struct numbering *numbering, uint32_t position)
{
    const uint32_t index = (position - 1 + numbering->count - numbering->shift) % numbering->count;
    return index + (index >= numbering->left_out);
}

/* Returns the position of a child, or 0 if there is none. */
static uint32_t child_of(const struct numbering *numbering, uint32_t position, bool right)
{
    uint32_t step = (position & -position) / 2;
    while (right && position + step > numbering->count)
        step /= 2;
    return !step ? 0 : right ? position + step : position - step;
}

static void add_branch(struct tree *tree, uint32_t node)
{
    tree->level[0].branches[tree->level[0].width++] = (struct branch){.node = node};
}

void tree_binary(struct tree *tree, const struct shape *shape, uint32_t which, bool rooted)
{
    const struct numbering numbering = {shape->size - rooted, which, rooted ? shape->root : NODE_NONE};
    uint32_t at = 1U << (31 - __builtin_clz(numbering.count));
    tree->parent = NODE_NONE;
    tree->levels = 1;
    tree->level[0].width = 0;

    if (shape->self == numbering.left_out) {
        add_branch(tree, shape->self);
        add_branch(tree, node_in(&numbering, at));
        return;
    }

    const uint32_t own = (shape->self - (shape->self > numbering.left_out) + which) % numbering.count + 1;
    for (tree->parent = numbering.left_out; at != own; at = child_of(&numbering, at, own > at))
        tree->parent = node_in(&numbering, at);
    if (child_of(&numbering, own, false))
        add_branch(tree, node_in(&numbering, child_of(&numbering, own, false)));
    add_branch(tree, shape->self);
    if (child_of(&numbering, own, true))
        add_branch(tree, node_in(&numbering, child_of(&numbering, own, true)));
}

step_id tree_bcast(struct schedule *schedule, const struct shape *shape, const struct tree *tree,
                   struct span span, step_id after)
{
    if (tree->parent != NODE_NONE)
        after = schedule_receive(schedule, tree->parent, span);
    for (const struct level *level = tree->level; level < tree->level + tree->levels; level++)
        for (uint32_t i = 0; i < level->width; i++)
            if (level->branches[i].node != shape->self)
                schedule_send(schedule, level->branches[i].node, span, after);
    return after;
}

step_id tree_reduce(struct schedule *schedule, const struct shape *shape, const struct tree *tree,
                    struct span span)
{
    step_id ready = STEP_NONE;

    for (uint32_t depth = tree->levels; depth-- > 0 && tree->level[depth].width > 1;) {
        const struct level *level = &tree->level[depth];
        const step_id first = schedule_mark(schedule);
        struct span sources[RADIX_MAX];
        for (uint32_t i = 0; i < level->width; i++) {
            const uint32_t node = level->branches[i].node;
            sources[i] = node == shape->self ? span : schedule_scratch(schedule, span.length);
            if (node != shape->self)
                schedule_receive(schedule, node, sources[i]);
        }
        ready = schedule_reduce(schedule, span, sources, level->width, ready);
        schedule_after_conflicts(schedule, first);
    }
    if (tree->parent != NODE_NONE)
        schedule_send(schedule, tree->parent, span, ready);
    return ready;
}
