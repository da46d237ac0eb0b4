/* The terms that the cost formulas share. */
#pragma once

#include "daemon/algorithms/algorithms.h"

/* log_radix(size), rounded up. */
static inline uint32_t logarithm(uint64_t size, uint32_t radix)
{
    uint32_t rounds = 0;
    for (uint64_t reach = 1; reach < size; reach *= radix)
        rounds++;
    return rounds;
}

/* The fraction of a buffer that is other nodes' blocks. */
static inline double others(const struct load *load)
{
    return (load->size - 1.0) / load->size;
}

/* How many turns of a window it takes to reach every other node. */
static inline double turns(const struct load *load)
{
    const uint32_t count = howmany(load->size - 1, load->window);
    return count;
}

/* A k-nomial exchange. `folds` is 1 if it has extras. */
struct exchange {
    double rounds, peers, folds;
    double core; /* nodes that meet */
    double last_width;
    double shares; /* what a node answers for at the start of each round, in vectors, over all rounds */
    double held, passed; /* blocks in the longest stretch, and those times the peers, over all rounds */
};

struct exchange exchange_of(const struct load *load);

/* A k-nomial tree: its depth, and how many children its root has at the most. */
struct cost tree_cost(const struct load *load);

/* Each of two binary trees carries half of the data past every node, once. */
struct cost double_tree_cost(const struct load *load);

/* Straight to or from every other node. */
struct cost direct_cost(const struct load *load);
