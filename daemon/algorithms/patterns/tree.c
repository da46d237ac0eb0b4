/* The trees that rooted algorithms pass data along, and the two ways to use one. */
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

/* Positions run from 1 to `count`, in order from left to right. A position's lowest set bit is its height, so
 * the odd ones are leaves. The second tree has every node one position further on. */
struct seating {
    uint32_t count, shift;
    uint32_t left_out; /* the root, or NODE_NONE */
};

static uint32_t node_in(const struct seating *seating, uint32_t position)
{
    const uint32_t index = (position - 1 + seating->count - seating->shift) % seating->count;
    return index + (index >= seating->left_out);
}

/* 0 for none. */
static uint32_t child_of(const struct seating *seating, uint32_t position, bool right)
{
    uint32_t step = (position & -position) / 2;
    while (right && position + step > seating->count)
        step /= 2;
    return !step ? 0 : right ? position + step : position - step;
}

static void add_branch(struct tree *tree, uint32_t node)
{
    tree->level[0].branches[tree->level[0].width++] = (struct branch){.node = node};
}

void tree_binary(struct tree *tree, const struct shape *shape, uint32_t which, bool rooted)
{
    const struct seating seating = {shape->size - rooted, which, rooted ? shape->root : NODE_NONE};
    uint32_t at = 1U << (31 - __builtin_clz(seating.count));
    tree->parent = NODE_NONE;
    tree->levels = 1;
    tree->level[0].width = 0;

    if (shape->self == seating.left_out) {
        add_branch(tree, shape->self);
        add_branch(tree, node_in(&seating, at));
        return;
    }

    const uint32_t own = (shape->self - (shape->self > seating.left_out) + which) % seating.count + 1;
    for (tree->parent = seating.left_out; at != own; at = child_of(&seating, at, own > at))
        tree->parent = node_in(&seating, at);
    if (child_of(&seating, own, false))
        add_branch(tree, node_in(&seating, child_of(&seating, own, false)));
    add_branch(tree, shape->self);
    if (child_of(&seating, own, true))
        add_branch(tree, node_in(&seating, child_of(&seating, own, true)));
}

step_id tree_spread(struct schedule *schedule, const struct shape *shape, const struct tree *tree,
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
        ready = schedule_reduce(schedule, span, sources, level->width, schedule_join(schedule, first, ready));
    }
    if (tree->parent != NODE_NONE)
        schedule_send(schedule, tree->parent, span, ready);
    return ready;
}
