/* Measuring rails, and sharing a transfer among them. */
#include "daemon/transport/links/estimator.h"
#include "proto/base/clock.h"
#include "tests/harness/testing.h"

/* One that has delivered at this many bytes a millisecond, and has `backlog` on its way. */
static struct estimator measured(size_t rate, size_t backlog)
{
    struct estimator estimator = {0};
    estimator_send(&estimator, 10 * rate, 0);
    estimator_deliver(&estimator, 10 * rate, 10 * MILLISECOND);
    estimator_send(&estimator, backlog, SECOND);
    return estimator;
}

static size_t share_of_second(struct estimator first, struct estimator second, size_t bytes)
{
    size_t shares[2];
    estimators_stripe((const struct estimator *[]){&first, &second}, 2, bytes, shares);
    assert_int_equal(shares[0] + shares[1], bytes);
    return shares[1];
}

TEST(idle_time_does_not_count_against_a_rail)
{
    struct estimator estimator = measured(50000, 500000);
    estimator_deliver(&estimator, 500000, SECOND + 10 * MILLISECOND);
    assert_in_range((uint64_t)estimator_bandwidth(&estimator), 49990000, 50010000);
}

TEST(a_rail_that_slows_down_is_soon_measured_so)
{
    struct estimator estimator = measured(50000, 10 * MIB);
    for (int64_t tick = 1; tick <= 100; tick++)
        estimator_deliver(&estimator, 10000, SECOND + tick * 10 * MILLISECOND);
    assert_in_range((uint64_t)estimator_bandwidth(&estimator), 990000, 1010000);
}

TEST(a_large_transfer_is_shared_in_proportion_to_bandwidth)
{
    assert_in_range(share_of_second(measured(40000, 0), measured(10000, 0), 1000000), 199000, 201000);
    assert_in_range(share_of_second(measured(10000, 0), measured(40000, 0), 1000000), 799000, 801000);
    assert_in_range(share_of_second((struct estimator){0}, (struct estimator){0}, 1000000), 499000, 501000);
}

TEST(a_small_transfer_is_not_split)
{
    assert_int_equal(share_of_second(measured(40000, 0), measured(10000, 0), STRIPE_BYTES_MIN - 1), 0);
    assert_int_equal(share_of_second(measured(10000, 0), measured(40000, 0), STRIPE_BYTES_MIN - 1),
                     STRIPE_BYTES_MIN - 1);
}

TEST(a_full_rail_is_passed_over_however_fast_it_was)
{
    assert_int_equal(share_of_second(measured(40000, 10 * MIB), measured(10000, 0), 1000000), 1000000);
    assert_int_equal(share_of_second(measured(40000, 10 * MIB), measured(10000, 0), 8), 8);
    assert_int_equal(share_of_second(measured(10000, 0), measured(40000, 10 * MIB), 1000000), 0);
}

TEST(an_idle_rail_that_seemed_slow_is_tried_again)
{
    assert_int_equal(share_of_second(measured(40000, 0), measured(1, 0), 1000000), MEASURED_BYTES_MIN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_time_does_not_count_against_a_rail),
        cmocka_unit_test(a_rail_that_slows_down_is_soon_measured_so),
        cmocka_unit_test(a_large_transfer_is_shared_in_proportion_to_bandwidth),
        cmocka_unit_test(a_small_transfer_is_not_split),
        cmocka_unit_test(a_full_rail_is_passed_over_however_fast_it_was),
        cmocka_unit_test(an_idle_rail_that_seemed_slow_is_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
