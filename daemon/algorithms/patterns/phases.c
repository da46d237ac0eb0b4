/* The phases that the k-nomial algorithms share. */
#include "daemon/algorithms/patterns/phases.h"

struct span share_of(const struct shape *shape, const struct knomial *knomial, uint32_t round)
{
    struct span share = whole_of(shape);
    for (uint32_t earlier = 0; earlier < round; earlier++)
        share = part_of(shape, share, knomial->subgroups[earlier].width, knomial->subgroups[earlier].digit);
    return share;
}

step_id phase_fold(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial)
{
    const struct span whole = whole_of(shape);

    if (knomial->proxy != NODE_NONE)
        return schedule_send(schedule, knomial->proxy, whole, STEP_NONE);
    if (knomial->extra == NODE_NONE)
        return STEP_NONE;

    const struct span both[] = {whole, schedule_scratch(schedule, whole.length)};
    return schedule_reduce(schedule, whole, both, 2, schedule_receive(schedule, knomial->extra, both[1]));
}

void phase_unfold(struct schedule *schedule, const struct knomial *knomial, struct span span, step_id after)
{
    if (knomial->proxy != NODE_NONE)
        schedule_receive(schedule, knomial->proxy, span);
    if (knomial->extra != NODE_NONE)
        schedule_send(schedule, knomial->extra, span, after);
}

step_id phase_reduce(struct schedule *schedule, const struct knomial *knomial,
                     const struct subgroup *subgroup, const struct span *spans, step_id after)
{
    const struct span own = spans[subgroup->digit];
    const step_id first = schedule_mark(schedule);
    struct span sources[RADIX_MAX];

    sources[subgroup->digit] = own;
    /* Each node starts with the next one, so that they do not all send to the same node at once. */
    for (uint32_t turn = 1; turn < subgroup->width; turn++) {
        const uint32_t digit = (subgroup->digit + turn) % subgroup->width;
        const uint32_t peer = knomial_peer(knomial, subgroup, digit);
        sources[digit] = schedule_scratch(schedule, own.length);
        schedule_send(schedule, peer, spans[digit], after);
        schedule_receive(schedule, peer, sources[digit]);
    }
    schedule_reduce(schedule, own, sources, subgroup->width, after);
    schedule_after_conflicts(schedule, first);
    return schedule_join(schedule, first, STEP_NONE);
}

step_id phase_reduce_scatter(struct schedule *schedule, const struct shape *shape,
                             const struct knomial *knomial, step_id after)
{
    for (uint32_t round = 0; round < knomial->rounds; round++) {
        const struct subgroup *subgroup = &knomial->subgroups[round];
        struct span parts[RADIX_MAX];
        for (uint32_t digit = 0; digit < subgroup->width; digit++)
            parts[digit] = part_of(shape, share_of(shape, knomial, round), subgroup->width, digit);
        after = phase_reduce(schedule, knomial, subgroup, parts, after);
    }
    return after;
}

struct span range_of(const struct shape *shape, const struct knomial *knomial,
                     const struct subgroup *subgroup, uint32_t digit)
{
    const uint32_t first = subgroup->first - subgroup->first % subgroup->stride + digit * subgroup->stride;
    return blocks_of(shape, knomial_node(knomial, first), knomial_node(knomial, first + subgroup->stride));
}

step_id phase_allgather(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial,
                        uint32_t round, uint32_t holder, step_id after)
{
    const struct subgroup *subgroup = &knomial->subgroups[round];
    const struct span share = share_of(shape, knomial, round);
    const step_id first = schedule_mark(schedule);

    for (uint32_t turn = 1; turn < subgroup->width; turn++) {
        const uint32_t digit = (subgroup->digit + turn) % subgroup->width;
        const uint32_t peer = knomial_peer(knomial, subgroup, digit);
        if (digit != holder)
            schedule_send(schedule, peer, part_of(shape, share, subgroup->width, subgroup->digit), after);
        if (subgroup->digit != holder)
            schedule_receive(schedule, peer, part_of(shape, share, subgroup->width, digit));
    }
    return schedule_join(schedule, first, after);
}
