/* Every algorithm among nodes, at more sizes than real daemons could be started for. */
#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/algorithms/patterns/window.h"
#include "tests/simulation/simulator.h"

#define PICK(array) ((array)[draw(&seed, LENGTH(array))])

static uint64_t seed = 1;

static bool must_ascend(const struct algorithm *algorithm)
{
    return algorithm == &allreduce_knomial || algorithm == &allreduce_scatter_allgather ||
           algorithm == &allreduce_sliding_window || algorithm == &reduce_knomial ||
           algorithm == &reduce_scatter_gather || algorithm == &scan_doubling;
}

static void check(const struct problem *problem)
{
    struct graph graph;
    graph_open(&graph, problem);

    const struct ordering outcome = simulate(&graph, &seed);
    REQUIRE(problem, outcome.alike || problem->collective != COLLECTIVE_ALLREDUCE,
            "nodes combine in different orders");
    REQUIRE(problem, outcome.ascending || !must_ascend(problem->algorithm), "the order is not ascending");
    if (collectives[problem->collective].reduces)
        REQUIRE(problem, simulate(&graph, &seed).order == outcome.order, "the order depends on timing");
    if (problem->size <= 33 || graph.event_count <= RACE_EVENTS_MAX)
        check_races(&graph);
    graph_close(&graph);
}

static enum collective draw_collective(const struct algorithm *algorithm)
{
    enum collective collective;
    do
        collective = draw(&seed, COLLECTIVE_COUNT);
    while (!algorithm_serves(algorithm, collective));
    return collective;
}

/* Consecutive variations go through the roots, the radices, the kinds of count and of blocks in turn. */
static struct problem vary(const struct algorithm *algorithm, uint32_t size, uint32_t variation)
{
    const uint32_t radices[] = {2, 3, 4, 5 + draw(&seed, RADIX_MAX - 5), RADIX_MAX};
    const uint32_t windows[] = {1, 2, 3, 16, WINDOW_MAX};
    const size_t element_sizes[] = {1, 4, 12, 16};
    const size_t vector_counts[] = {size + 1 + draw(&seed, size), 1 + draw(&seed, size), size, 1, 0};
    const size_t block_counts[] = {3, 2, 5, 1, 0};
    const uint32_t kind = variation < 5 ? variation % 2 : variation % LENGTH(block_counts);

    const enum collective collective = draw_collective(algorithm);
    const enum family family = collectives[collective].family;
    const size_t count = (family == FAMILY_VECTOR ? vector_counts : block_counts)[kind];
    return (struct problem){
        .algorithm = algorithm,
        .collective = collective,
        .size = size,
        .root = variation % size,
        .radix = radices[(variation + variation / size + variation / LENGTH(radices)) % LENGTH(radices)],
        .window = PICK(windows),
        .runs = size + (size > 1 ? draw(&seed, 1 + variation % 3 * size) : 0),
        .element_bytes = PICK(element_sizes),
        .count = count,
        .padded_count = 1 + draw(&seed, 2 * count + 1),
        .blocks = variation % BLOCKS_KINDS,
        .seed = seed,
    };
}

static void check_small(const struct algorithm *algorithm, uint32_t size)
{
    const uint32_t variations = size <= 9 ? 45 : has_root(algorithm) ? MAX(size, 20) : 10;

    for (uint32_t variation = 0; variation < variations; variation++) {
        const struct problem problem = vary(algorithm, size, variation);
        check(&problem);
    }
}

/* At 1,000 nodes most blocks are empty, or else every pair of nodes would cost steps. */
static void check_large(const struct algorithm *algorithm, uint32_t size)
{
    for (uint32_t variation = 0; variation < (size < 1000 ? 3 : 1); variation++) {
        struct problem problem = vary(algorithm, size, variation);
        const enum family family = collectives[problem.collective].family;
        problem.root = draw(&seed, size);
        if (size == 1000) {
            problem.count = family == FAMILY_VECTOR ? 11 : 1;
            problem.blocks = BLOCKS_SPARSE;
            problem.padded_count = 1;
            problem.radix = family == FAMILY_ALLTOALL ? RADIX_MAX : 3;
            problem.runs = 1500;
        }
        check(&problem);
    }
}

TEST(every_algorithm_gives_the_right_result_in_any_order_of_steps)
{
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++)
        for (uint32_t size = 1; size <= 33 && *algorithm != &piggyback; size++)
            check_small(*algorithm, size);
}

TEST(every_algorithm_gives_the_right_result_on_up_to_a_thousand_nodes)
{
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++)
        for (uint32_t size = next_size(33); size && *algorithm != &piggyback; size = next_size(size))
            check_large(*algorithm, size);
}

static void check_neighbours(const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);
    uint32_t neighbours[NEIGHBOURS_MAX];
    const uint32_t count = knomial_neighbours(&knomial, neighbours);
    struct schedule schedule = {0};

    assert_int_equal(schedule_build(&schedule, allreduce_knomial.build, shape), 0);
    assert_int_equal(schedule.contact_count, 2 * count);
    for (uint32_t i = 0; i < count; i++)
        assert_int_not_equal(schedule_match(&schedule, WAY_SEND, neighbours[i], 0), STEP_NONE);
    schedule_clear(&schedule);
}

TEST(neighbours_are_the_nodes_that_meet_in_the_agreement)
{
    for (uint32_t size = 1; size; size = next_size(size))
        for (uint32_t radix = 2; radix <= RADIX_MAX; radix++)
            for (uint32_t self = 0; self < size; self++)
                check_neighbours(&(struct shape){size, self, .radix = radix, .element_bytes = 1, .count = 1});
}

/* Simulates the agreement with a bit for each node, and drops the messages that are said not to lead to the
 * root. */
static void check_path_to_root(uint32_t size, uint32_t radix, uint32_t root)
{
    uint64_t held[64], next[64];
    uint32_t messages = 0;

    for (uint32_t node = 0; node < size; node++) {
        const uint32_t extra = knomial_of(size, radix, node).extra;
        const bool folded = extra != NODE_NONE && knomial_leads_to(size, radix, extra, node, root);
        held[node] = 1ULL << node | (folded ? 1ULL << extra : 0);
        messages += folded;
    }
    for (uint32_t round = 0; round < knomial_of(size, radix, 0).rounds; round++) {
        for (uint32_t node = 0; node < size; node++) {
            const struct knomial knomial = knomial_of(size, radix, node);
            next[node] = held[node];
            for (uint32_t digit = 0; knomial.rounds && digit < knomial.subgroups[round].width; digit++) {
                const uint32_t from = knomial_peer(&knomial, &knomial.subgroups[round], digit);
                const bool sent = from != node && knomial_leads_to(size, radix, from, node, root);
                next[node] |= sent ? held[from] : 0;
                messages += sent;
            }
        }
        memcpy(held, next, sizeof(held));
    }

    const uint32_t proxy = knomial_of(size, radix, root).proxy;
    assert_true(proxy == NODE_NONE || knomial_leads_to(size, radix, proxy, root, root));
    assert_int_equal(held[proxy == NODE_NONE ? root : proxy], (1ULL << size) - 1);
    assert_int_equal(messages, size - 1);
}

TEST(a_result_for_the_root_alone_piggybacks_only_towards_it)
{
    for (uint32_t size = 2; size <= 33; size++)
        for (uint32_t radix = 2; radix <= 8; radix++)
            for (uint32_t root = 0; root < size; root++)
                check_path_to_root(size, radix, root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_gives_the_right_result_in_any_order_of_steps),
        cmocka_unit_test(every_algorithm_gives_the_right_result_on_up_to_a_thousand_nodes),
        cmocka_unit_test(a_result_for_the_root_alone_piggybacks_only_towards_it),
        cmocka_unit_test(neighbours_are_the_nodes_that_meet_in_the_agreement),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
