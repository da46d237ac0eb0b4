/* When a waiting member stops yielding. The times are made up, and lie ahead so that no yield seems slow. */
#include "client/lib/process/backoff.h"
#include "proto/base/clock.h"
#include "tests/harness/testing.h"

static bool still_yields(int64_t waited, int64_t round)
{
    const int64_t start = clock_now() + 3600 * SECOND;
    struct backoff backoff = {.locked = true};
    assert_true(backoff_yield(&backoff, start, round));
    return backoff_yield(&backoff, start + waited, round);
}

TEST(a_member_with_its_own_core_stays_awake_through_a_short_delay_and_no_longer)
{
    assert_true(still_yields(MILLISECOND, 0));
    assert_false(still_yields(5 * MILLISECOND, 0));
}

TEST(a_member_that_shares_its_core_sleeps_soon_after_the_others_turns)
{
    assert_false(still_yields(MILLISECOND, 300 * MICROSECOND));
    assert_true(still_yields(9 * MILLISECOND, 9 * MILLISECOND));
    assert_false(still_yields(10 * MILLISECOND, 9 * MILLISECOND));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_member_with_its_own_core_stays_awake_through_a_short_delay_and_no_longer),
        cmocka_unit_test(a_member_that_shares_its_core_sleeps_soon_after_the_others_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
