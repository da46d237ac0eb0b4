/* Bcast among nodes. */
#include "daemon/algorithms/algorithms.h"
#include "daemon/algorithms/phases.h"

/* The digit of the node that brings data to this meeting: the one whose higher digits are all the root's. */
static uint32_t holder_in(const struct meeting *meeting, uint32_t index, uint32_t root_index)
{
    const uint32_t reach = meeting->stride * meeting->width;
    return index / reach == root_index / reach ? root_index / meeting->stride % meeting->width : NODE_NONE;
}

static step_id scatter(struct schedule *schedule, const struct shape *shape, const struct knomial *knomial,
                       uint32_t round, uint32_t holder, step_id ready)
{
    const struct meeting *meeting = &knomial->meetings[round];
    const struct span share = share_of(shape, knomial, round);

    if (holder == NODE_NONE)
        return ready;
    if (holder != meeting->digit)
        return schedule_receive(schedule, knomial_peer(knomial, meeting, holder),
                                block_of(shape, share, meeting->width, meeting->digit));

    for (uint32_t digit = 0; digit < meeting->width; digit++)
        if (digit != holder)
            schedule_send(schedule, knomial_peer(knomial, meeting, digit),
                          block_of(shape, share, meeting->width, digit), ready);
    return ready;
}

/* The root's data is dealt out in rounds until each node has one block; then the rounds run backwards and
 * gather the blocks. Cost: 2 * (log_radix(size) * latency + bytes / bandwidth). No scratch memory. */
void bcast_scatter_allgather(struct schedule *schedule, const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);
    const uint32_t root_index = knomial_of(shape->size, shape->radix, shape->root).index;
    uint32_t holders[ROUNDS_MAX];
    step_id ready = STEP_NONE;

    if (knomial.proxy != NODE_NONE && shape->self == shape->root)
        schedule_send(schedule, knomial.proxy, whole_of(shape), STEP_NONE);
    else if (knomial.proxy != NODE_NONE)
        schedule_receive(schedule, knomial.proxy, whole_of(shape));
    else if (knomial.extra == shape->root)
        ready = schedule_receive(schedule, knomial.extra, whole_of(shape));

    for (uint32_t round = 0; round < knomial.rounds; round++) {
        holders[round] = holder_in(&knomial.meetings[round], knomial.index, root_index);
        ready = scatter(schedule, shape, &knomial, round, holders[round], ready);
    }
    for (uint32_t round = knomial.rounds; round-- > 0;)
        ready = phase_allgather(schedule, shape, &knomial, round, holders[round], ready);
    if (knomial.extra != shape->root)
        phase_unfold(schedule, shape, &knomial, ready);
}
