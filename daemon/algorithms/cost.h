/* The terms that the cost formulas share. */
#pragma once

#include "daemon/algorithms/algorithms.h"

/* Returns log_radix(size), rounded up. */
static inline uint32_t logarithm(uint64_t size, uint32_t radix)
{
    uint32_t rounds = 0;
    for (uint64_t reach = 1; reach < size; reach *= radix)
        rounds++;
    return rounds;
}

/* Returns the fraction of a buffer that holds other nodes' blocks. */
static inline double others(const struct cost_params *params)
{
    return (params->size - 1.0) / params->size;
}

/* Returns how many full windows it takes to reach every other node. */
static inline double turns(const struct cost_params *params)
{
    const uint32_t count = howmany(params->size - 1, params->window);
    return count;
}

/* The cost terms of a k-nomial exchange; see knomial.h. `folds` is 1 if it has extra nodes, or else 0. */
struct knomial_terms {
    double rounds, peers, folds;
    double core; /* the number of nodes that take part in the rounds */
    double last_width;
    double shares; /* summed over rounds: the fraction of the vector that a node holds at the start */
    double held, passed; /* summed over rounds: blocks in the longest range, and that times the peers */
};

/* Returns the terms for this size and radix. */
struct knomial_terms knomial_terms_of(const struct cost_params *params);

/* Returns a k-nomial tree's depth in `rounds`, and the most children that its root has in `messages`. */
struct cost tree_cost(const struct cost_params *params);

/* Returns the cost of one pass through two binary trees, each of which carries half of the data. */
struct cost double_tree_cost(const struct cost_params *params);

/* Returns the cost of one direct transfer to or from every other node. */
struct cost direct_cost(const struct cost_params *params);
