/* The peers of each node in a k-nomial exchange (recursive k-ing, the radix-k form of recursive doubling),
 * for any number of nodes.
 *
 * The core is the largest number of nodes of the form r * radix^n with r <= radix, which is always more
 * than half of them. In each round, a core node exchanges with those whose index differs from its own in
 * one digit. Each remaining node is an extra, and is represented by the node just before it, its proxy.
 *
 * The nodes in a round thus represent adjacent ranges of nodes, so reducing in digit order is the same as
 * reducing in node order. */
#pragma once

#include "proto/tuning.h"

#define ROUNDS_MAX 32
#define NEIGHBOURS_MAX (ROUNDS_MAX * RADIX_MAX)
#define NODE_NONE UINT32_MAX

/* The nodes that exchange with each other in one round. */
struct subgroup {
    uint32_t width; /* their number, including this node */
    uint32_t digit; /* this node's position among them */
    uint32_t stride, first; /* in core indices */
};

struct knomial {
    uint32_t extras;
    uint32_t proxy, extra; /* this node's, or NODE_NONE */
    uint32_t index; /* in the core; an extra has its proxy's */
    uint32_t rounds; /* 0 for an extra */
    struct subgroup subgroups[ROUNDS_MAX];
};

/* Returns the number of nodes in the core. */
uint32_t knomial_core(uint32_t size, uint32_t radix);
/* Returns the role and the rounds of node `self`. */
struct knomial knomial_of(uint32_t size, uint32_t radix, uint32_t self);

/* Returns the node that has this core index. */
static inline uint32_t knomial_node(const struct knomial *knomial, uint32_t index)
{
    return index + MIN(index, knomial->extras);
}

/* Returns the node that has this digit in a round. */
uint32_t knomial_peer(const struct knomial *knomial, const struct subgroup *subgroup, uint32_t digit);

/* Returns the digit of the node in a round that is on the path to or from the root, which is the node
 * whose higher digits all match the root's. Returns NODE_NONE if there is none. */
uint32_t knomial_holder(const struct knomial *knomial, const struct subgroup *subgroup, uint32_t root_index);

/* Returns true if the message from `from` to its neighbour `to` contributes to the result at `root`. */
bool knomial_leads_to(uint32_t size, uint32_t radix, uint32_t from, uint32_t to, uint32_t root);

/* Returns the lowest neighbour of `node`, or NODE_NONE for node 0. These links form a spanning tree. */
uint32_t knomial_parent(uint32_t size, uint32_t radix, uint32_t node);

/* Lists every node that this one exchanges with, and returns their number. */
uint32_t knomial_neighbours(const struct knomial *knomial, uint32_t nodes[NEIGHBOURS_MAX]);
