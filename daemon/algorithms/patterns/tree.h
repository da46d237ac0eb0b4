/* The trees that rooted algorithms pass data along, and the two ways to use one. */
#pragma once

#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/algorithms/patterns/schedule.h"

/* A node, and the nodes from `first` up to `end` that are reached through it. */
struct branch {
    uint32_t node, first, end;
};

/* One node's view. Its children come in levels, nearest the root first. A level lists them in node order,
 * with this node in its own place among them. */
struct tree {
    uint32_t parent; /* NODE_NONE at the top */
    struct branch own;
    uint32_t levels;
    struct level {
        uint32_t width;
        struct branch branches[RADIX_MAX];
    } level[ROUNDS_MAX];
};

/* The nodes are cut into `radix` stretches, each led by the root or by its first node, and so on within each.
 * Depth: log_radix(size), rounded up. */
void tree_knomial(struct tree *tree, const struct shape *shape);

/* One of two binary trees, in which the leaves of either are the inner nodes of the other. With `rooted`, the
 * trees span the other nodes and hang from the root. Their branches have no stretches. */
void tree_binary(struct tree *tree, const struct shape *shape, uint32_t which, bool rooted);

/* `span` goes from each node to its children. Returns when this node has it. */
step_id tree_spread(struct schedule *schedule, const struct shape *shape, const struct tree *tree,
                    struct span span, step_id after);

/* Each node adds its children's `span` to its own and passes that up. Returns when this node has its total.
 */
step_id tree_reduce(struct schedule *schedule, const struct shape *shape, const struct tree *tree,
                    struct span span);
