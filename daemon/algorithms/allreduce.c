/* Allreduce among nodes. Extras add a message of the whole data at each end of either algorithm. */
#include "daemon/algorithms/algorithms.h"
#include "daemon/algorithms/phases.h"

/* In each round, a node trades all that it has with radix - 1 others. This is the agreement exchange.
 * Cost: log_radix(size) * (latency + (radix - 1) * bytes / bandwidth). Scratch: one copy per neighbour. */
void allreduce_knomial(struct schedule *schedule, const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);
    struct span wholes[RADIX_MAX];
    for (uint32_t digit = 0; digit < RADIX_MAX; digit++)
        wholes[digit] = whole_of(shape);

    step_id ready = phase_fold(schedule, shape, &knomial);
    for (uint32_t round = 0; round < knomial.rounds; round++)
        ready = phase_reduce(schedule, &knomial, &knomial.meetings[round], wholes, ready);
    phase_unfold(schedule, shape, &knomial, ready);
}

/* Each round leaves a node the total of one block of its share; then the rounds run backwards and gather
 * the blocks. Cost: 2 * (log_radix(size) * latency + bytes / bandwidth). Scratch: under twice the data. */
void allreduce_scatter_allgather(struct schedule *schedule, const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);

    step_id ready = phase_fold(schedule, shape, &knomial);
    for (uint32_t round = 0; round < knomial.rounds; round++) {
        const struct meeting *meeting = &knomial.meetings[round];
        struct span blocks[RADIX_MAX];
        for (uint32_t digit = 0; digit < meeting->width; digit++)
            blocks[digit] = block_of(shape, share_of(shape, &knomial, round), meeting->width, digit);
        ready = phase_reduce(schedule, &knomial, meeting, blocks, ready);
    }
    /* A finished block lands on one that this node sent, and cannot be finished before that has arrived. */
    for (uint32_t round = knomial.rounds; round-- > 0;)
        ready = phase_allgather(schedule, shape, &knomial, round, NODE_NONE, ready);
    phase_unfold(schedule, shape, &knomial, ready);
}
