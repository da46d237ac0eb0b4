/* The terms that the cost formulas share. */
#include "daemon/algorithms/cost.h"

#include "daemon/algorithms/knomial.h"

struct exchange exchange_of(const struct load *load)
{
    const uint32_t core = knomial_core(load->size, load->radix);
    struct exchange exchange = {.folds = core < load->size, .core = core};

    for (uint32_t stride = 1; stride < core; stride *= load->radix) {
        const uint32_t width = MIN(load->radix, core / stride);
        exchange.rounds++;
        exchange.peers += width - 1;
    }
    return exchange;
}

struct cost tree_cost(const struct load *load)
{
    struct cost cost = {0};
    for (uint32_t nodes = load->size; nodes > 1; nodes = howmany(nodes, load->radix)) {
        cost.rounds++;
        cost.messages += MIN(load->radix, nodes) - 1;
    }
    return cost;
}

struct cost double_tree_cost(const struct load *load)
{
    const double depth = logarithm(load->size, 2);
    return (struct cost){depth, 2, load->bytes, .path = depth * load->bytes};
}

struct cost direct_cost(const struct load *load)
{
    return (struct cost){turns(load), load->size - 1, .bytes = others(load) * load->bytes};
}

double bruck_peers(const struct load *load)
{
    uint64_t peers = 0;
    for (uint64_t stride = 1; stride < load->size; stride *= load->radix)
        peers += MIN(load->radix - 1, (load->size - 1) / stride);
    return (double)peers;
}
