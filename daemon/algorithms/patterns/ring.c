/* The reduce-scatter and allgather phases of the ring algorithms. */
#include "daemon/algorithms/patterns/ring.h"

static struct span share(const struct shape *shape, enum ring ring, uint32_t node)
{
    const struct span block = block_of(shape, node);
    return ring == RING_WHOLE ? block : part_of(shape, block, 2, ring == RING_BACKWARD_HALF);
}

/* With two nodes, both directions use the same peer, so messages must match in the same order. They do,
 * because every node adds the forward steps first. */
step_id ring_reduce_scatter(struct schedule *schedule, const struct shape *shape, enum ring ring)
{
    const int64_t ahead = ring == RING_BACKWARD_HALF ? -1 : 1;
    step_id ready = STEP_NONE;

    for (uint32_t hop = 1; hop < shape->size; hop++) {
        const struct span sent = share(shape, ring, node_at(shape, -ahead * hop));
        const struct span own = share(shape, ring, node_at(shape, -ahead * (hop + 1)));
        const struct span both[] = {schedule_scratch(schedule, own.length), own};

        if (sent.length)
            schedule_send(schedule, node_at(shape, ahead), sent, ready);
        if (own.length)
            ready = schedule_reduce(schedule, own, both, 2,
                                    schedule_receive(schedule, node_at(shape, -ahead), both[0]));
    }
    return ready;
}

void ring_allgather(struct schedule *schedule, const struct shape *shape, step_id after)
{
    for (int64_t hop = 0; hop + 1 < shape->size; hop++) {
        const struct span sent = block_of(shape, node_at(shape, -hop));
        const struct span brought = block_of(shape, node_at(shape, -hop - 1));

        if (sent.length)
            schedule_send(schedule, node_at(shape, 1), sent, after);
        /* Each block lands in its final place, so a receive waits for nothing. */
        if (brought.length)
            after = schedule_receive(schedule, node_at(shape, -1), brought);
    }
}
