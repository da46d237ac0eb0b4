/* The terms that the cost formulas share. */
#include "daemon/algorithms/cost.h"

#include "daemon/algorithms/patterns/knomial.h"

struct exchange exchange_of(const struct load *load)
{
    const uint32_t core = knomial_core(load->size, load->radix);
    struct exchange exchange = {.folds = core < load->size, .core = core};

    for (uint32_t stride = 1; stride < core; stride *= load->radix) {
        const uint32_t width = MIN(load->radix, core / stride);
        const double range = stride + MIN(stride, load->size - core);
        exchange.rounds++;
        exchange.peers += width - 1;
        exchange.last_width = width;
        exchange.shares += 1.0 / stride;
        exchange.held += range;
        exchange.passed += (width - 1) * range;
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
