/* How a node combines the sizes that its peers report in a v form. */
#include "daemon/engine/local/vcoll_totals.h"
#include "tests/harness/testing.h"

#define RANKS 4
#define SIZE_LIMIT 1000000

static const struct vcoll_totals own = {.size = 100, .volume = 200, .largest = 100, .block = 25};

static void a_true_vcoll_totals_is_left_as_it_is(UNUSED void **state)
{
    struct vcoll_totals group = {.size = 4000, .volume = 4001, .largest = 3000, .block = 1000};
    vcoll_totals_merge(&group, &own);
    const struct vcoll_totals bounded = vcoll_totals_bound(group, &own, RANKS, SIZE_LIMIT);
    assert_memory_equal(&bounded, &group, sizeof(group));
}

static void a_false_vcoll_totals_becomes_one_that_a_call_could_have(UNUSED void **state)
{
    static const uint64_t lies[] = {0, 7, SIZE_LIMIT, UINT64_MAX};

    for (unsigned i = 0; i < 4 * 4 * 4 * 4; i++) {
        const struct vcoll_totals heard = {0, lies[i % 4], lies[i / 4 % 4], lies[i / 16 % 4], lies[i / 64]};
        const struct vcoll_totals bounded = vcoll_totals_bound(heard, &own, RANKS, SIZE_LIMIT);
        assert_in_range(bounded.size, own.size, SIZE_LIMIT);
        assert_in_range(bounded.size, bounded.block, bounded.block * RANKS);
        assert_in_range(bounded.volume, bounded.size, bounded.size * RANKS);
        assert_in_range(bounded.largest, 0, bounded.volume);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_true_vcoll_totals_is_left_as_it_is),
        cmocka_unit_test(a_false_vcoll_totals_becomes_one_that_a_call_could_have),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
