/* K-nomial and binary trees, and broadcast and reduction over them. */
#pragma once

#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/algorithms/patterns/schedule.h"

/* A subtree: its top node, and the range of nodes from `first` to `end` - 1 that it contains. */
struct branch {
    uint32_t node, first, end;
};

/* One node's view of a tree. Its children are grouped in levels, with the level nearest the root first.
 * Each level lists its children and this node itself, in node order. */
struct tree {
    uint32_t parent; /* NODE_NONE at the top */
    struct branch own;
    uint32_t levels;
    struct level {
        uint32_t width;
        struct branch branches[RADIX_MAX];
    } level[ROUNDS_MAX];
};

/* Builds this node's view of a k-nomial tree. The nodes are split recursively into `radix` ranges, each
 * led by the root if it contains it, or else by its first node. Depth: log_radix(size), rounded up. */
void tree_knomial(struct tree *tree, const struct shape *shape);

/* Builds this node's view of tree `which` (0 or 1) of a double binary tree (Sanders, Speck and Träff), in
 * which the inner nodes of one tree are leaves of the other. If `rooted`, both trees span the other nodes
 * and are attached below the root. The branches' `first` and `end` are not set. */
void tree_binary(struct tree *tree, const struct shape *shape, uint32_t which, bool rooted);

/* Broadcasts `span` down the tree. Returns the step after which this node has the data. */
step_id tree_bcast(struct schedule *schedule, const struct shape *shape, const struct tree *tree,
                   struct span span, step_id after);

/* Reduces `span` up the tree. Returns the step after which this node has the result for its subtree. */
step_id tree_reduce(struct schedule *schedule, const struct shape *shape, const struct tree *tree,
                    struct span span);
