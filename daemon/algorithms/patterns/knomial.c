/* The peers of each node in a k-nomial exchange. */
#include "daemon/algorithms/patterns/knomial.h"

uint32_t knomial_core(uint32_t size, uint32_t radix)
{
    uint32_t power = 1;
    while (power <= size / radix)
        power *= radix;
    return size - size % power;
}

static uint32_t index_of(uint32_t node, uint32_t extras)
{
    return node < 2 * extras ? node / 2 : node - extras;
}

struct knomial knomial_of(uint32_t size, uint32_t radix, uint32_t self)
{
    const uint32_t core = knomial_core(size, radix), extras = size - core;
    const bool paired = self < 2 * extras;
    struct knomial knomial = {
        .extras = extras,
        .proxy = paired && self % 2 == 1 ? self - 1 : NODE_NONE,
        .extra = paired && self % 2 == 0 ? self + 1 : NODE_NONE,
        .index = index_of(self, extras),
    };

    for (uint32_t stride = 1; stride < core && knomial.proxy == NODE_NONE; stride *= radix) {
        const uint32_t width = MIN(radix, core / stride), digit = knomial.index / stride % width;
        knomial.subgroups[knomial.rounds++] =
            (struct subgroup){width, digit, stride, knomial.index - digit * stride};
    }
    return knomial;
}

uint32_t knomial_peer(const struct knomial *knomial, const struct subgroup *subgroup, uint32_t digit)
{
    return knomial_node(knomial, subgroup->first + digit * subgroup->stride);
}

uint32_t knomial_holder(const struct knomial *knomial, const struct subgroup *subgroup, uint32_t root_index)
{
    const uint32_t reach = subgroup->stride * subgroup->width;
    return knomial->index / reach == root_index / reach ? root_index / subgroup->stride % subgroup->width
                                                        : NODE_NONE;
}

/* Each round fixes one more digit of the index, lowest first. The digits fixed so far must match the
 * root's. */
bool knomial_leads_to(uint32_t size, uint32_t radix, uint32_t from, uint32_t to, uint32_t root)
{
    const uint32_t extras = size - knomial_core(size, radix);
    const uint32_t sender = index_of(from, extras), receiver = index_of(to, extras);
    if (sender == receiver)
        return to < from || to == root;

    uint64_t reach = radix;
    while (sender / reach != receiver / reach)
        reach *= radix;
    return receiver % reach == index_of(root, extras) % reach;
}

uint32_t knomial_parent(uint32_t size, uint32_t radix, uint32_t node)
{
    const struct knomial knomial = knomial_of(size, radix, node);
    for (uint32_t round = knomial.rounds; round-- > 0;)
        if (knomial.subgroups[round].digit)
            return knomial_peer(&knomial, &knomial.subgroups[round], 0);
    return knomial.proxy;
}

uint32_t knomial_neighbours(const struct knomial *knomial, uint32_t nodes[NEIGHBOURS_MAX])
{
    uint32_t count = 0;

    if (knomial->proxy != NODE_NONE)
        nodes[count++] = knomial->proxy;
    if (knomial->extra != NODE_NONE)
        nodes[count++] = knomial->extra;
    for (const struct subgroup *subgroup = knomial->subgroups;
         subgroup < knomial->subgroups + knomial->rounds; subgroup++)
        for (uint32_t digit = 0; digit < subgroup->width; digit++)
            if (digit != subgroup->digit)
                nodes[count++] = knomial_peer(knomial, subgroup, digit);
    return count;
}
