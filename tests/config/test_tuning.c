/* The [tuning] and [rule NAME] sections of colld.conf. */
#include "daemon/algorithms/choice.h"
#include "tests/config/samples.h"

#define TUNING "[tuning]\n"
#define RULE "[rule r]\n"

static void tuning_has_defaults_and_no_rules(UNUSED void **state)
{
    CLEANUP(config_free) struct config *config = scratch_load("");
    const Pb__Tuning *tuning = &config->tuning;
    assert_int_equal(tuning->latency, 15000);
    assert_int_equal(tuning->overhead, 4000);
    assert_int_equal(tuning->bandwidth, 1250000000);
    assert_int_equal(tuning->memory_bandwidth, 8000000000);
    assert_false(tuning->rendezvous_bandwidth || tuning->radix || tuning->avg_before || tuning->n_rules);
}

static void tuning_may_be_pasted_in_pieces(UNUSED void **state)
{
    CLEANUP(config_free)
    struct config *config =
        scratch_load(TUNING "latency = 1.5 \u00B5s\noverhead = 0\navg = Before\n" RULE "radix = 3\n" TUNING
                            "radix = 16\nbandwidth = 400mbit\n"
                            "memory_bandwidth = 900MiB/s\nrendezvous_bandwidth = 1.2GB/s\n");
    const Pb__Tuning *tuning = &config->tuning;
    assert_int_equal(tuning->latency, 1500);
    assert_int_equal(tuning->overhead, 0);
    assert_int_equal(tuning->bandwidth, 50000000);
    assert_int_equal(tuning->memory_bandwidth, 900 * MIB);
    assert_int_equal(tuning->rendezvous_bandwidth, 1200000000);
    assert_int_equal(tuning->radix, 16);
    assert_true(tuning->avg_before);
    assert_int_equal(tuning->rules[0]->radix, 3);
}

static void an_unclear_figure_is_refused_with_the_reason(UNUSED void **state)
{
    static const struct sample samples[] = {
        {TUNING "latency = 15", ":2: latency: 15 could be seconds or microseconds; add the unit, as in 15us"},
        {TUNING "overhead = 0.5", ":2: overhead: 0.5 could be"},
        {TUNING "latency = 15m", "is more than 1s"},
        {TUNING "latency = 1,5us", "is not a duration"},
        {TUNING "bandwidth = 10G", ":2: bandwidth: \"10G\" could be bits or bytes; say which"},
        {TUNING "memory_bandwidth = 8000", "could be bits or bytes"},
        {TUNING "bandwidth = 0Gbit/s", "is not a rate above zero"},
        {TUNING "bandwidth = none", "is not a rate"},
        {TUNING "radix = 1", "is not \"auto\" or a radix from 2 to 16"},
        {TUNING "avg = yes", "is neither after nor before"},
        {TUNING "radix = 2\n" TUNING "radix = 2", ":4: \"radix\" is already set on line 2"},
    };
    assert_refused(samples, LENGTH(samples));
}

static void every_key_of_a_rule_takes_effect(UNUSED void **state)
{
    CLEANUP(config_free)
    struct config *config = scratch_load("[rule z]\nalgorithm = direct\ncollective = gather, allgatherv\n"
                                         "size = 64K-1M\nnodes = 6\nradix = 4\nsegment = 256K\ndepth = 8\n"
                                         "window = 64\nrendezvous = 32K\n[rule a]\nrendezvous = 0\n");
    assert_int_equal(config->tuning.n_rules, 2);
    const Pb__Rule *full = config->tuning.rules[0], *bare = config->tuning.rules[1];

    assert_string_equal(full->name, "z");
    assert_int_equal(full->collectives, FOR(GATHER) | FOR(ALLGATHERV));
    assert_true(full->size_min == 64 * KIB && full->size_max == MIB);
    assert_true(full->nodes_min == 6 && full->nodes_max == 6);
    assert_string_equal(full->algorithm, "direct");
    assert_true(full->radix == 4 && full->segment == 256 * KIB && full->depth == 8 && full->window == 64);
    assert_int_equal(full->rendezvous, 32 * KIB);

    assert_int_equal(__builtin_popcount(bare->collectives), COLLECTIVE_COUNT);
    assert_true(bare->size_min == 0 && bare->size_max == UINT64_MAX);
    assert_true(bare->nodes_min == 0 && bare->nodes_max == UINT32_MAX);
    assert_false(*bare->algorithm || bare->radix || bare->segment || bare->depth || bare->window);
    assert_int_equal(bare->rendezvous, 1);
}

static void a_rule_as_people_type_it_is_printed_in_one_way(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"[ RULE\t\"Big #1; caf\u00E9\" ] # x\ndepth = 1", "\n[rule Big #1; caf\u00E9]\n"},
        {RULE "collective = Reduce-Scatter all_reduce,\nalgorithm = K-nomial",
         "collective = allreduce, reduce_scatter\nalgorithm = knomial\n"},
        {RULE "algorithm = Double-Tree", "collective = all\nalgorithm = double_tree\n"},
        {RULE "depth = 1\nsize = 64 KiB - 1024k\nnodes = 2 -", "size = 64K-1M\nnodes = 2-\n"},
        {RULE "depth = 1\nsize = 1M-\nnodes = - 4", "size = 1M-\nnodes = -4\n"},
        {RULE "depth = 1\nsize = 0-4096\nnodes = ANY", "size = -4K\ndepth"},
        {RULE "rendezvous = Always", "rendezvous = always\n"},
        {RULE "rendezvous = NEVER", "rendezvous = never\n"},
    };
    for (size_t i = 0; i < LENGTH(samples); i++) {
        CLEANUP(free) char *settings = settings_of(samples[i].text);
        assert_contains(settings, samples[i].expected);
    }
}

static void a_rule_can_force_every_algorithm(UNUSED void **state)
{
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++) {
        char text[64];
        snprintf(text, sizeof(text), RULE "algorithm = %s", (*algorithm)->name);
        CLEANUP(config_free) struct config *config = scratch_load(text);

        for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
            const struct call_size sizes = call_size_uniform(collective, 4, 1, KIB);
            const struct choice choice = choose(&config->tuning, &sizes);
            assert_int_equal(choice.rule && choice.algorithm == *algorithm,
                             algorithm_serves(*algorithm, collective));
        }
    }
}

static void a_wrong_name_is_refused_with_the_right_ones(UNUSED void **state)
{
    static const struct sample samples[] = {
        {RULE "algorithm = rng\ncollective = allgather",
         "colld.conf:2: algorithm: allgather has no algorithm \"rng\" (it has agreement, direct, knomial, bruck, "
         "ring); did you mean \"ring\"?"},
        {RULE "collective = allreduce bcast\nalgorithm = ring",
         ":3: algorithm: bcast has no algorithm \"ring\""},
        {RULE "collective = gather gatherv\nalgorithm = knomial",
         "gatherv has no algorithm \"knomial\" (it has direct)"},
        {RULE "algorithm = auto", "\"auto\" is not an algorithm; leave the key out to let the model choose"},
        {RULE "algorithm = tree", "did you mean \"double_tree\"?"},
        {RULE "algorithm =",
         "colld has no algorithm \"\" (it has agreement, scatter_allgather, knomial, ring, d"},
        {RULE "collective = alreduce", "alltoallv); did you mean \"allreduce\"?"},
        {RULE "collective =", ":2: collective: name one or more"},
        {RULE "collectives = all",
         "unknown key \"collectives\" in [rule NAME]; did you mean \"collective\"?"},
        {RULE "radx = 2", "in [rule NAME]; did you mean \"radix\"?"},
        {RULE "latency = 1us", "did you mean \"latency\" in [tuning]?"},
        {"[rules a]", "did you mean [rule NAME]?"},
        {"[rule.large]", "there are [daemon], [cluster], [tuning], [limits], [metrics], [rule NAME]"},
    };
    assert_refused(samples, LENGTH(samples));
}

static void a_rule_that_cannot_be_meant_is_refused(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"[rule]\ndepth = 1", ":1: a rule needs a name"},
        {"[rule \"\"]\ndepth = 1", ":1: a rule needs a name"},
        {"[rule a\033b]\ndepth = 1", ":1: a rule's name is"},
        {"[rule caf\xE9]\ndepth = 1", ":1: a rule's name is"},
        {RULE "depth = 1\n[rule R]\nwindow = 1", ":3: [rule R] is already on line 1"},
        {"\n" RULE "size = 1M-\n[rule s]\ndepth = 1", ":2: [rule r] sets nothing"},
        {RULE, ":1: [rule r] sets nothing"},
        {RULE "depth = 1\ndepth = 2", ":3: \"depth\" is already set on line 2"},
        {RULE "size = 1M-4K", ":2: size: 1M-4K is empty"},
        {RULE "nodes = 8-2", ":2: nodes: 8-2 is empty"},
        {RULE "size = -", "is not a range of sizes"},
        {RULE "size = 1-2-3", "is not a range of sizes"},
        {RULE "size = 4.096", "is not a range of sizes"},
        {RULE "size = >1M", "is not a range of sizes"},
        {RULE "nodes = 2, 4", "is not a range of counts"},
        {RULE "radix = 17", "is not a radix from 2 to 16"},
        {RULE "segment = 63K", "is not a size from 64K to 16M"},
        {RULE "segment = 17M", "is not a size from"},
        {RULE "depth = 9", "from 1 to 8"},
        {RULE "window = 0", "from 1 to 64"},
        {RULE "rendezvous = yes", "is not a size"},
    };
    assert_refused(samples, LENGTH(samples));
}

static char *numbered_rules(int count, int name_length)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    for (int i = 0; i < count; i++)
        fprintf(file, "[rule %0*d]\ndepth = 1\n", name_length, i);
    fclose(file);
    return text;
}

static void rules_are_limited_in_number_and_length_of_name(UNUSED void **state)
{
    CLEANUP(free) char *most = numbered_rules(RULES_MAX, 63);
    CLEANUP(config_free) struct config *config = scratch_load(most);
    assert_int_equal(config->tuning.n_rules, RULES_MAX);

    CLEANUP(free) char *too_many = numbered_rules(RULES_MAX + 1, 4);
    CLEANUP(free) char *too_long = numbered_rules(1, 64);
    assert_refused(&(struct sample){too_many, ":2049: there may be at most 1024 rules"}, 1);
    assert_refused(&(struct sample){too_long, ":1: a rule's name is at most 63 bytes"}, 1);
}

static void maybe_set(FILE *file, const char *key, const char *value)
{
    if (random() % 2)
        fprintf(file, "%s = %s\n", key, value);
}

static char *random_tuning(void)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    fprintf(file, TUNING "latency = %ld.%ld%s\n", random() % 900, random(), PICK("ns", "us", "ms"));
    fprintf(file, "bandwidth = %ld.%ld%s\n", 1 + random() % 900, random() % 99,
            PICK("mbit", "GB/s", "MiB/s"));
    maybe_set(file, "overhead", PICK("0", "1s", "333ns"));
    maybe_set(file, "memory_bandwidth", PICK("1B/s", "1Tbit/s"));
    maybe_set(file, "rendezvous_bandwidth", PICK("none", "25Gbps"));
    maybe_set(file, "radix", PICK("auto", "2", "16"));
    maybe_set(file, "avg", PICK("after", "before"));
    for (long rule = random() % 5; rule > 0; rule--) {
        fprintf(file, "[rule %s%ld]\nwindow = %ld\n", PICK("", "a b ", "'", "# ", "["), rule,
                1 + random() % 64);
        maybe_set(file, "collective", PICK("all", "allreduce", "allgatherv reduce_scatter"));
        maybe_set(file, "size", PICK("any", "0", "-0", "0-", "1.1M-", "-65535", "8-1T"));
        maybe_set(file, "nodes", PICK("any", "2", "-1024", "3-", "2-5"));
        maybe_set(file, "algorithm", PICK("ring", "knomial"));
        maybe_set(file, "radix", PICK("2", "16"));
        maybe_set(file, "segment", PICK("64K", "100000", "16M"));
        maybe_set(file, "depth", PICK("1", "8"));
        maybe_set(file, "rendezvous", PICK("never", "always", "2", "1.5M"));
    }
    fclose(file);
    return text;
}

static void printed_tuning_reads_back_to_the_same(UNUSED void **state)
{
    srandom(1);
    for (int round = 0; round < 200; round++) {
        CLEANUP(free) char *text = random_tuning();
        CLEANUP(config_free) struct config *config = scratch_load(text);
        CLEANUP(free) char *printed = text_of(config);
        CLEANUP(config_free) struct config *again = scratch_load(printed);

        uint8_t packed[1024], packed_again[1024];
        const size_t size = pb__tuning__pack(&config->tuning, packed);
        assert_int_equal(pb__tuning__pack(&again->tuning, packed_again), size);
        assert_memory_equal(packed, packed_again, size);
        assert_true(tuning_is_valid(&config->tuning));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tuning_has_defaults_and_no_rules),
        cmocka_unit_test(tuning_may_be_pasted_in_pieces),
        cmocka_unit_test(an_unclear_figure_is_refused_with_the_reason),
        cmocka_unit_test(every_key_of_a_rule_takes_effect),
        cmocka_unit_test(a_rule_as_people_type_it_is_printed_in_one_way),
        cmocka_unit_test(a_rule_can_force_every_algorithm),
        cmocka_unit_test(a_wrong_name_is_refused_with_the_right_ones),
        cmocka_unit_test(a_rule_that_cannot_be_meant_is_refused),
        cmocka_unit_test(rules_are_limited_in_number_and_length_of_name),
        cmocka_unit_test(printed_tuning_reads_back_to_the_same),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
