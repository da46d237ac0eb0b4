/* The terms that the cost formulas share. */
#include "daemon/algorithms/cost.h"

#include "daemon/algorithms/patterns/knomial.h"

struct exchange exchange_of(const struct cost_params *params)
{
    const uint32_t core = knomial_core(params->size, params->radix);
    struct exchange exchange = {.folds = core < params->size, .core = core};

    for (uint32_t stride = 1; stride < core; stride *= params->radix) {
        const uint32_t width = MIN(params->radix, core / stride);
        const double range = stride + MIN(stride, params->size - core);
        exchange.rounds++;
        exchange.peers += width - 1;
        exchange.last_width = width;
        exchange.shares += 1.0 / stride;
        exchange.held += range;
        exchange.passed += (width - 1) * range;
    }
    return exchange;
}

struct cost tree_cost(const struct cost_params *params)
{
    struct cost cost = {0};
    for (uint32_t nodes = params->size; nodes > 1; nodes = howmany(nodes, params->radix)) {
        cost.rounds++;
        cost.messages += MIN(params->radix, nodes) - 1;
    }
    return cost;
}

struct cost double_tree_cost(const struct cost_params *params)
{
    const double depth = logarithm(params->size, 2);
    return (struct cost){depth, 2, params->bytes, .path = depth * params->bytes};
}

struct cost direct_cost(const struct cost_params *params)
{
    return (struct cost){turns(params), params->size - 1, .bytes = others(params) * params->bytes};
}
