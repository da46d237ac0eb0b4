/* What takes too long, or too much memory, for every run. */
#include "tests/harness/results.h"

TEST(sizes_to_1_gib_are_right)
{
    run_jobs("00 01", check_sizes, &(size_t){GIB});
}

TEST(many_random_calls_match_the_reference)
{
    run_jobs("00 00000000 01 00001111 2010212 0123456789ab", check_random_calls, &(int){3000});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(sizes_to_1_gib_are_right),
        CLUSTER_TEST(many_random_calls_match_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
