/* A daemon's memory and work grow no faster than its cluster. */
#include "tests/simulation/replica.h"

/* For the rounding of what grows in proportion, such as the digits of a rank. */
#define MARGIN 1.25

static struct join_cost join_cost_of(struct layout layout)
{
    struct replica replica;
    replica_open(&replica, layout);
    replica_close(&replica);
    return replica.join_cost;
}

static struct call_cost call_cost_of(struct layout layout, enum collective collective, uint64_t count)
{
    struct replica replica;
    replica_open(&replica, layout);
    const struct call_cost call_cost = replica_call(&replica, collective, count);
    replica_close(&replica);
    return call_cost;
}

#define assert_grows(small, large, field, factor) \
    assert_in_range((uint64_t)(large).field, 1, (uint64_t)(MARGIN * (factor) * (double)(small).field))

TEST(a_group_of_4096_nodes_forms_in_proportion_to_its_ranks)
{
    const struct join_cost small = join_cost_of((struct layout){512, 64}),
                           large = join_cost_of((struct layout){4096, 64});

    assert_grows(small, large, offer_bytes, 1);
    assert_grows(small, large, formation_bytes, 8);
    assert_in_range(large.hops, 1, 12);
    assert_in_range(large.copies, 1, 32);
    assert_in_range(large.neighbours, 1, 32);
    assert_grows(small, large, coordinator_memory, 8);
    assert_grows(small, large, memory, 8);
}

TEST(an_allreduce_on_4096_nodes_takes_few_rounds_and_peers_and_twice_its_bytes)
{
    const struct layout layout = {4096, 64};
    const struct call_cost small = call_cost_of(layout, COLLECTIVE_ALLREDUCE, 2),
                           large = call_cost_of(layout, COLLECTIVE_ALLREDUCE, 64 * MIB);

    assert_in_range(small.rounds, 1, 12);
    assert_in_range(large.rounds, 1, 36);
    assert_in_range(large.peers, 1, 96);
    assert_in_range(large.bytes, 256 * MIB, MARGIN * 2 * 256 * MIB);
    assert_in_range(large.memory, 1, 128 * MIB);
}

TEST(memory_for_blocks_follows_the_ranks_and_not_their_square)
{
    const enum collective with_blocks[] = {COLLECTIVE_ALLGATHER, COLLECTIVE_REDUCE_SCATTER, COLLECTIVE_SCAN};
    for (size_t i = 0; i < LENGTH(with_blocks); i++) {
        const struct call_cost few = call_cost_of((struct layout){64, 256}, with_blocks[i], 2),
                               many = call_cost_of((struct layout){64, 1024}, with_blocks[i], 2);
        assert_grows(few, many, memory, 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_of_4096_nodes_forms_in_proportion_to_its_ranks),
        cmocka_unit_test(an_allreduce_on_4096_nodes_takes_few_rounds_and_peers_and_twice_its_bytes),
        cmocka_unit_test(memory_for_blocks_follows_the_ranks_and_not_their_square),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
