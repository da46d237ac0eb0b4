/* What a node makes of its peers' word on the sizes in a v form. */
#include "daemon/engine/local/tally.h"
#include "tests/harness/testing.h"

#define RANKS 4
#define SIZE_LIMIT 1000000

static const struct tally own = {.size = 100, .volume = 200, .largest = 100, .block = 25};

static void a_true_tally_is_left_as_it_is(UNUSED void **state)
{
    struct tally group = {.size = 4000, .volume = 4001, .largest = 3000, .block = 1000};
    tally_merge(&group, &own);
    const struct tally bounded = tally_bound(group, &own, RANKS, SIZE_LIMIT);
    assert_memory_equal(&bounded, &group, sizeof(group));
}

static void a_false_tally_becomes_one_that_a_call_could_have(UNUSED void **state)
{
    static const uint64_t lies[] = {0, 7, SIZE_LIMIT, UINT64_MAX};

    for (unsigned i = 0; i < 4 * 4 * 4 * 4; i++) {
        const struct tally heard = {0, lies[i % 4], lies[i / 4 % 4], lies[i / 16 % 4], lies[i / 64]};
        const struct tally bounded = tally_bound(heard, &own, RANKS, SIZE_LIMIT);
        assert_in_range(bounded.size, own.size, SIZE_LIMIT);
        assert_in_range(bounded.size, bounded.block, bounded.block * RANKS);
        assert_in_range(bounded.volume, bounded.size, bounded.size * RANKS);
        assert_in_range(bounded.largest, 0, bounded.volume);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_true_tally_is_left_as_it_is),
        cmocka_unit_test(a_false_tally_becomes_one_that_a_call_could_have),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
