/* The terms that the cost formulas share. */
#include "daemon/algorithms/cost.h"

#include "daemon/algorithms/patterns/knomial.h"

struct knomial_terms knomial_terms_of(const struct cost_params *params)
{
    const uint32_t core = knomial_core(params->size, params->radix);
    struct knomial_terms terms = {.folds = core < params->size, .core = core};

    for (uint32_t stride = 1; stride < core; stride *= params->radix) {
        const uint32_t width = MIN(params->radix, core / stride);
        const double range = stride + MIN(stride, params->size - core);
        terms.rounds++;
        terms.peers += width - 1;
        terms.last_width = width;
        terms.shares += 1.0 / stride;
        terms.held += range;
        terms.passed += (width - 1) * range;
    }
    return terms;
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
