/* What takes too long, or too much memory, for every run. */
#include "tests/harness/results.h"

TEST(sizes_to_1_gib_are_right)
{
    run_jobs("00 01", check_sizes, &(size_t){GIB});
}

TEST(sizes_to_64_mib_are_right_with_many_ranks)
{
    run_jobs("00000000 00001111 2010212 01000000011111111", check_sizes, &(size_t){64 * MIB});
}

TEST(many_random_calls_match_the_reference)
{
    run_jobs("00 00000000 01 00001111 2010212 0123456789ab", check_random_calls, &(int){3000});
}

static void gather_past_2_gib(struct rank *rank)
{
    const size_t count = (size_t)1 << 28, total = rank->rank ? 0 : count * (size_t)rank->size;
    CLEANUP(free) int32_t *src = buffer_new(count * sizeof(*src), false);
    CLEANUP(free) int32_t *dst = buffer_new(total * sizeof(*dst), false);
    for (size_t i = 0; i < count; i++)
        src[i] = rank->rank;
    memset(dst, -1, total * sizeof(*dst));

    CHECK_OK(colld_gather(rank->group, src, dst, count, COLLD_INT32, 0, NULL));
    for (size_t i = 0; i < total; i++)
        CHECK(dst[i] == (int32_t)(i / count));
}

TEST(a_gather_of_3_gib_is_right)
{
    run_job("001", true, gather_past_2_gib, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(sizes_to_1_gib_are_right),
        CLUSTER_TEST(sizes_to_64_mib_are_right_with_many_ranks),
        CLUSTER_TEST(many_random_calls_match_the_reference),
        CLUSTER_TEST(a_gather_of_3_gib_is_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
