/* Who meets whom in a k-nomial exchange among any number of nodes.
 *
 * The core is the most nodes that can be written r * radix^n with r <= radix, and so is more than half of
 * them. It meets in rounds, each node with those whose index differs in one digit. Each remaining node is
 * an extra, represented by the node just before it, its proxy. Every meeting is thus among adjacent
 * stretches of nodes, and combining in digit order is combining in node order. */
#pragma once

#include "proto/tuning.h"

#define ROUNDS_MAX 32
#define NEIGHBOURS_MAX (ROUNDS_MAX * RADIX_MAX)
#define NODE_NONE UINT32_MAX

struct meeting {
    uint32_t width; /* nodes in it, this one included */
    uint32_t digit; /* this one's place among them */
    uint32_t stride, first; /* in core indices */
};

struct knomial {
    uint32_t extras;
    uint32_t proxy, extra; /* this node's, or NODE_NONE */
    uint32_t index; /* in the core; an extra has its proxy's */
    uint32_t rounds; /* 0 for an extra */
    struct meeting meetings[ROUNDS_MAX];
};

uint32_t knomial_core(uint32_t size, uint32_t radix);
struct knomial knomial_of(uint32_t size, uint32_t radix, uint32_t self);

static inline uint32_t knomial_node(const struct knomial *knomial, uint32_t index)
{
    return index + MIN(index, knomial->extras);
}

/* The node with this digit in a meeting. */
uint32_t knomial_peer(const struct knomial *knomial, const struct meeting *meeting, uint32_t digit);

/* The digit of the node in a meeting that is on the way to or from the root: the one whose higher digits are
 * all the root's. NODE_NONE if none is. */
uint32_t knomial_holder(const struct knomial *knomial, const struct meeting *meeting, uint32_t root_index);

/* Whether what `from` sends its neighbour `to` in an exchange has any part in what `root` ends up with. */
bool knomial_leads_to(uint32_t size, uint32_t radix, uint32_t from, uint32_t to, uint32_t root);

/* The lowest node that `node` meets, which makes a tree. NODE_NONE for node 0. */
uint32_t knomial_parent(uint32_t size, uint32_t radix, uint32_t node);

/* Lists every node that this one meets, and returns their number. */
uint32_t knomial_neighbours(const struct knomial *knomial, uint32_t nodes[NEIGHBOURS_MAX]);
