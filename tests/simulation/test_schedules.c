/* The algorithms among nodes, at more sizes than real daemons could be started for. */
#include "daemon/algorithms/algorithms.h"
#include "tests/harness/testing.h"
#include "tests/simulation/simulator.h"

static uint64_t seed = 1;

static void for_each_shape(void (*check)(struct shape shape))
{
    const uint32_t larger[] = {64, 100, 1000}, radices[] = {2, 3, 4, 16};
    const size_t counts[] = {1, 5, 67};

    for (uint32_t i = 0; i < 33 + LENGTH(larger); i++)
        for (size_t radix = 0; radix < LENGTH(radices); radix++)
            for (size_t count = 0; count < LENGTH(counts); count++)
                check((struct shape){.size = i < 33 ? i + 1 : larger[i - 33],
                                     .radix = radices[radix],
                                     .count = counts[count]});
}

static void check_allreduces(struct shape shape)
{
    simulate(allreduce_knomial.build, shape, (struct stretch){0, shape.size}, &seed);
    simulate(allreduce_scatter_allgather.build, shape, (struct stretch){0, shape.size}, &seed);
}

TEST(allreduces_add_every_node_once_and_in_order)
{
    for_each_shape(check_allreduces);
}

static void check_bcast(struct shape shape)
{
    for (shape.root = 0; shape.root < shape.size; shape.root += shape.size <= 33 ? 1 : shape.size / 3)
        simulate(bcast_scatter_allgather.build, shape, (struct stretch){shape.root, shape.root + 1}, &seed);
}

TEST(a_bcast_reaches_every_node_from_any_root)
{
    for_each_shape(check_bcast);
}

TEST(large_algorithms_send_no_more_as_nodes_are_added)
{
    const size_t count = 4096, bytes = count * sizeof(struct stretch);

    for (uint32_t size = 4; size <= 256; size *= 2) {
        const struct shape shape = {.size = size, .radix = 4, .count = count};
        const struct traffic sum =
            simulate(allreduce_scatter_allgather.build, shape, (struct stretch){0, size}, &seed);
        const struct traffic copy =
            simulate(bcast_scatter_allgather.build, shape, (struct stretch){0, 1}, &seed);
        assert_int_equal(sum.most_bytes_sent, 2 * (bytes - bytes / size));
        assert_int_equal(sum.most_scratch_bytes, bytes - bytes / size);
        assert_int_equal(copy.most_bytes_sent, 2 * (bytes - bytes / size));
        assert_int_equal(copy.most_scratch_bytes, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allreduces_add_every_node_once_and_in_order),
        cmocka_unit_test(a_bcast_reaches_every_node_from_any_root),
        cmocka_unit_test(large_algorithms_send_no_more_as_nodes_are_added),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
