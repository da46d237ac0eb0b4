/* The choice of an algorithm and its settings, by the model and by rules. */
#include "daemon/algorithms/choice.h"
#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/algorithms/patterns/window.h"
#include "tests/harness/testing.h"

#define GIGABYTE 1000000000ULL

static Pb__Tuning network(uint64_t latency, uint64_t overhead, uint64_t bandwidth)
{
    Pb__Tuning tuning = PB__TUNING__INIT;
    tuning.latency = latency;
    tuning.overhead = overhead;
    tuning.bandwidth = bandwidth;
    tuning.memory_bandwidth = 8 * GIGABYTE;
    return tuning;
}

static Pb__Tuning ethernet(Pb__Rule **rules, size_t count)
{
    Pb__Tuning tuning = network(15000, 4000, GIGABYTE);
    tuning.rules = rules;
    tuning.n_rules = count;
    return tuning;
}

/* It matches every call. */
static Pb__Rule rule_naming(const char *name, const char *algorithm)
{
    Pb__Rule rule = PB__RULE__INIT;
    rule.name = (char *)name;
    rule.algorithm = (char *)algorithm;
    rule.collectives = rule.nodes_max = UINT32_MAX;
    rule.size_max = UINT64_MAX;
    return rule;
}

static struct choice choose_even(const Pb__Tuning *tuning, enum collective collective, uint32_t nodes,
                                 uint64_t size)
{
    const bool has_data = collectives[collective].sides[INPUT].who != WHO_NONE;
    const struct call_size sizes = call_size_uniform(collective, nodes, 1, has_data ? size : 0);
    return choose(tuning, &sizes);
}

static void check_runnable(struct choice choice, enum collective collective)
{
    assert_non_null(choice.algorithm);
    assert_true(algorithm_serves(choice.algorithm, collective));
    assert_in_range(choice.radix, 2, RADIX_MAX);
    assert_true(choice.seconds > 0 && choice.seconds < 1e12);
    if (!choice.algorithm->build)
        return;

    assert_in_range(choice.window, 1, WINDOW_MAX);
    assert_in_range(choice.depth, 1, DEPTH_MAX);
    assert_in_range(choice.segment_bytes, SEGMENT_BYTES_MIN, SEGMENT_BYTES_MAX);
    assert_int_equal(choice.padded_max > 0,
                     !!(choice.algorithm->traits & (TRAIT_PADS_ALL | TRAIT_PADS_SMALL)));
}

static void check_any_call(const Pb__Tuning *tuning, enum collective collective)
{
    const uint32_t node_counts[] = {2, 3, 4, 5, 6, 7, 8, 9, 33, 100, 1000, 65536};

    for (size_t i = 0; i < LENGTH(node_counts); i++) {
        for (uint64_t size = 0; size < 1024 * GIB; size = 5 * size + 1) {
            const struct choice choice = choose_even(tuning, collective, node_counts[i], size);
            check_runnable(choice, collective);
            assert_false(choice.algorithm->traits & TRAIT_ONE_SIDED);
            assert_null(choice.rule);
        }
    }
}

TEST(the_model_gives_every_call_a_two_sided_algorithm_that_serves_it)
{
    const Pb__Tuning tunings[] = {ethernet(NULL, 0), network(1000, 200, 50 * GIGABYTE),
                                  network(50000000, 0, 1000000)};

    for (size_t i = 0; i < LENGTH(tunings); i++)
        for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
            check_any_call(&tunings[i], collective);
}

TEST(a_rule_can_name_any_algorithm_for_each_collective_that_it_serves)
{
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++) {
        Pb__Rule rule = rule_naming("forced", (*algorithm)->name), *rules[] = {&rule};
        const Pb__Tuning tuning = ethernet(rules, 1);

        for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
            const struct choice choice = choose_even(&tuning, collective, 6, KIB);
            check_runnable(choice, collective);
            assert_int_equal(choice.algorithm == *algorithm, algorithm_serves(*algorithm, collective));
            if (choice.algorithm == *algorithm)
                assert_string_equal(choice.rule, "forced");
        }
    }
}

TEST(a_rule_matches_by_collective_size_and_nodes_with_both_ends_included)
{
    Pb__Rule rule = rule_naming("narrow", "RING"), *rules[] = {&rule};
    const Pb__Tuning tuning = ethernet(rules, 1);
    rule.collectives = FOR(ALLREDUCE) | FOR(ALLGATHERV);
    rule.size_min = 100;
    rule.size_max = 200;
    rule.nodes_min = 4;
    rule.nodes_max = 8;

    assert_ptr_equal(choose_even(&tuning, COLLECTIVE_ALLREDUCE, 4, 100).algorithm, &allreduce_ring);
    assert_ptr_equal(choose_even(&tuning, COLLECTIVE_ALLGATHERV, 8, 200).algorithm, &allgather_ring);
    assert_null(choose_even(&tuning, COLLECTIVE_ALLGATHER, 6, 150).rule);
    assert_null(choose_even(&tuning, COLLECTIVE_ALLREDUCE, 6, 99).rule);
    assert_null(choose_even(&tuning, COLLECTIVE_ALLREDUCE, 6, 201).rule);
    assert_null(choose_even(&tuning, COLLECTIVE_ALLREDUCE, 3, 150).rule);
    assert_null(choose_even(&tuning, COLLECTIVE_ALLREDUCE, 9, 150).rule);
}

TEST(the_first_rule_that_sets_a_field_decides_it)
{
    Pb__Rule first = rule_naming("first", ""), second = rule_naming("second", "knomial");
    Pb__Rule third = rule_naming("third", "ring"), *rules[] = {&first, &second, &third};
    const Pb__Tuning tuning = ethernet(rules, LENGTH(rules));
    first.radix = 11;
    first.window = 5;
    second.radix = 12;
    second.segment = 192 * KIB;
    second.depth = 3;
    second.rendezvous = 777;
    third.segment = MIB;
    third.depth = third.window = third.rendezvous = 7;

    const struct choice choice = choose_even(&tuning, COLLECTIVE_ALLREDUCE, 20, GIB);
    assert_ptr_equal(choice.algorithm, &allreduce_knomial);
    assert_string_equal(choice.rule, "second");
    assert_int_equal(choice.radix, 11);
    assert_int_equal(choice.window, 5);
    assert_int_equal(choice.segment_bytes, 192 * KIB);
    assert_int_equal(choice.depth, 3);
    assert_int_equal(choice.rendezvous_bytes, 777);
}

TEST(a_rule_whose_algorithm_cannot_run_the_call_is_passed_over)
{
    Pb__Rule unknown = rule_naming("unknown", "no_such_algorithm"), small = rule_naming("small", "agreement");
    Pb__Rule last = rule_naming("last", "ring"), *rules[] = {&unknown, &small, &last};
    const Pb__Tuning tuning = ethernet(rules, LENGTH(rules));

    assert_string_equal(choose_even(&tuning, COLLECTIVE_ALLREDUCE, 4, PIGGYBACK_BYTES_MAX).rule, "small");
    assert_string_equal(choose_even(&tuning, COLLECTIVE_ALLREDUCE, 4, PIGGYBACK_BYTES_MAX + 1).rule, "last");
    assert_string_equal(choose_even(&tuning, COLLECTIVE_ALLGATHERV, 4, 8).rule, "last");
    assert_null(choose_even(&tuning, COLLECTIVE_BCAST, 4, MIB).rule);
}

TEST(small_calls_piggyback_on_the_agreement_and_large_ones_never_do)
{
    const Pb__Tuning tuning = ethernet(NULL, 0), distant = network(GIGABYTE, 0, GIGABYTE);

    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        const bool has_data = collectives[collective].sides[INPUT].who != WHO_NONE;
        for (uint32_t nodes = 2; nodes <= 16; nodes++) {
            const struct choice small = choose_even(&tuning, collective, nodes, 128);
            assert_int_equal(small.algorithm == &piggyback, algorithm_serves(&piggyback, collective));
            assert_true(small.algorithm != &piggyback || small.radix == agreement_radix(&tuning, nodes));
            assert_int_equal(choose_even(&distant, collective, nodes, PIGGYBACK_BYTES_MAX + 1).algorithm !=
                                 &piggyback,
                             has_data);
        }
    }
}

static struct cost cost_of(struct choice choice, uint32_t nodes)
{
    return choice.algorithm->cost(&(struct cost_params){nodes, choice.radix, choice.window, 1});
}

TEST(high_latency_prefers_few_rounds_and_low_bandwidth_few_bytes)
{
    const Pb__Tuning distant = network(10000000, 1000, 100 * GIGABYTE), narrow = network(100, 10, 1000000);
    const enum collective tried[] = {COLLECTIVE_ALLREDUCE, COLLECTIVE_BCAST, COLLECTIVE_REDUCE,
                                     COLLECTIVE_REDUCE_SCATTER, COLLECTIVE_ALLTOALL};

    for (size_t i = 0; i < LENGTH(tried); i++) {
        const struct cost quick = cost_of(choose_even(&distant, tried[i], 59, 128 * KIB), 59);
        const struct cost lean = cost_of(choose_even(&narrow, tried[i], 59, 64 * MIB), 59);
        assert_true(quick.rounds <= 4 && quick.rounds < lean.rounds);
        assert_true(lean.bytes < 2 && lean.bytes < quick.bytes);
    }
}

TEST(the_agreement_has_the_radix_that_is_set_or_else_the_quickest)
{
    Pb__Tuning distant = network(100000, 100, GIGABYTE);
    const Pb__Tuning busy = network(100, 100000, GIGABYTE);

    assert_int_equal(agreement_radix(&distant, 64), 8);
    assert_int_equal(agreement_radix(&busy, 64), 2);
    distant.radix = 13;
    assert_int_equal(agreement_radix(&distant, 64), 13);
}

TEST(no_algorithm_is_predicted_to_beat_the_choice)
{
    const Pb__Tuning tuning = ethernet(NULL, 0);

    for (uint64_t size = 8; size < GIB; size *= 4) {
        const struct call_size sizes = call_size_uniform(COLLECTIVE_ALLREDUCE, 7, 4, size);
        for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++) {
            const struct choice other = choose_for_algorithm(&tuning, &sizes, *algorithm);
            const bool fits = *algorithm != &piggyback || size <= PIGGYBACK_BYTES_MAX;
            assert_ptr_equal(other.algorithm,
                             fits && algorithm_serves(*algorithm, COLLECTIVE_ALLREDUCE) ? *algorithm : NULL);
            if (other.algorithm && !(other.algorithm->traits & TRAIT_ONE_SIDED))
                assert_true(choose(&tuning, &sizes).seconds <= other.seconds);
        }
    }
}

static uint64_t rendezvous_at(uint64_t bandwidth)
{
    Pb__Tuning tuning = ethernet(NULL, 0);
    tuning.rendezvous_bandwidth = bandwidth;
    return choose_even(&tuning, COLLECTIVE_BCAST, 4, GIB).rendezvous_bytes;
}

TEST(a_rendezvous_is_used_from_the_size_that_makes_up_for_its_round_trip)
{
    /* A round trip takes 38 microseconds, and twice the bandwidth saves half a nanosecond on each byte. */
    assert_in_range(rendezvous_at(2 * GIGABYTE), 76000, 76001);
    assert_int_equal(rendezvous_at(0), RENDEZVOUS_NEVER);
    assert_int_equal(rendezvous_at(GIGABYTE), RENDEZVOUS_NEVER);
    assert_int_equal(rendezvous_at(GIGABYTE + 1000), RENDEZVOUS_NEVER);
}

/* Tries a field at the edge of its range, and just past that. */
#define CHECK_EDGE(tuning, field, last, past) \
    do { \
        (field) = (past); \
        assert_false(tuning_is_valid(tuning)); \
        (field) = (last); \
        assert_true(tuning_is_valid(tuning)); \
    } while (0)

TEST(a_tuning_is_valid_only_with_every_field_in_range)
{
    Pb__Rule plain = rule_naming("plain", ""), rule = plain, *rules[RULES_MAX + 1] = {&plain, &rule};
    Pb__Tuning tuning = ethernet(rules, 2);
    for (size_t i = 2; i < LENGTH(rules); i++)
        rules[i] = &plain;

    assert_false(tuning_is_valid(NULL));
    CHECK_EDGE(&tuning, tuning.bandwidth, 1, 0);
    CHECK_EDGE(&tuning, tuning.memory_bandwidth, 1, 0);
    CHECK_EDGE(&tuning, tuning.radix, 2, 1);
    CHECK_EDGE(&tuning, tuning.radix, RADIX_MAX, RADIX_MAX + 1);
    CHECK_EDGE(&tuning, tuning.n_rules, RULES_MAX, RULES_MAX + 1);
    CHECK_EDGE(&tuning, rule.radix, 2, 1);
    CHECK_EDGE(&tuning, rule.radix, RADIX_MAX, RADIX_MAX + 1);
    CHECK_EDGE(&tuning, rule.depth, DEPTH_MAX, DEPTH_MAX + 1);
    CHECK_EDGE(&tuning, rule.window, WINDOW_MAX, WINDOW_MAX + 1);
    CHECK_EDGE(&tuning, rule.segment, SEGMENT_BYTES_MIN, SEGMENT_BYTES_MIN - 1);
    CHECK_EDGE(&tuning, rule.segment, SEGMENT_BYTES_MAX, SEGMENT_BYTES_MAX + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_model_gives_every_call_a_two_sided_algorithm_that_serves_it),
        cmocka_unit_test(a_rule_can_name_any_algorithm_for_each_collective_that_it_serves),
        cmocka_unit_test(a_rule_matches_by_collective_size_and_nodes_with_both_ends_included),
        cmocka_unit_test(the_first_rule_that_sets_a_field_decides_it),
        cmocka_unit_test(a_rule_whose_algorithm_cannot_run_the_call_is_passed_over),
        cmocka_unit_test(small_calls_piggyback_on_the_agreement_and_large_ones_never_do),
        cmocka_unit_test(high_latency_prefers_few_rounds_and_low_bandwidth_few_bytes),
        cmocka_unit_test(the_agreement_has_the_radix_that_is_set_or_else_the_quickest),
        cmocka_unit_test(no_algorithm_is_predicted_to_beat_the_choice),
        cmocka_unit_test(a_rendezvous_is_used_from_the_size_that_makes_up_for_its_round_trip),
        cmocka_unit_test(a_tuning_is_valid_only_with_every_field_in_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
