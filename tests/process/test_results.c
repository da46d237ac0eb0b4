/* Right results, and the same bits, at every layout. */
#include <fenv.h>
#include <math.h>

#include "tests/harness/reference.h"
#include "tests/harness/results.h"

TEST(sizes_to_64_mib_are_right_on_one_node)
{
    run_jobs("0 00 00000000", check_sizes, &(size_t){64 * MIB});
}

TEST(sizes_to_64_mib_are_right_across_nodes)
{
    run_jobs("01 00001111 2010212", check_sizes, &(size_t){64 * MIB});
}

/* Extras and proxies at 5 and 7 nodes, two rounds at 9, and members that sum for the daemon at 8 a node. */
TEST(sizes_are_right_with_more_nodes_and_members)
{
    const char *const layouts[] = {"43210", "01234560", "012345678", "01000000011111111"};
    for (size_t i = 0; i < LENGTH(layouts); i++)
        run_job(layouts[i], true, check_sizes, &(size_t){4 * MIB});
}

/* The default mode's sum of these depends on its order, and any other mode's differs from it. */
static uint64_t hash_of_sum(const struct rank *rank, colld_type type, size_t count, bool shared,
                            bool blocking)
{
    uint64_t state = (uint64_t)rank->rank, hash = 0;
    uint8_t *data = buffer_new(count * reference_size(type), shared);
    for (size_t i = 0; i < count; i++)
        reference_store(type, data, i,
                        ldexp((double)(random_next(&state) % 1999) - 999.3, -(int)(i + state) % 8));

    colld_request *request = NULL;
    fesetround(rank->rank % 2 ? FE_UPWARD : FE_TONEAREST);
    CHECK_OK(colld_allreduce(rank->group, data, data, count, type, count % 2 ? COLLD_SUM : COLLD_AVG,
                             blocking ? NULL : &request));
    CHECK(blocking || colld_wait(request, -1) == COLLD_OK);
    fesetround(FE_TONEAREST);

    for (size_t i = 0; i < count * reference_size(type); i++)
        hash = hash * 1000003 + data[i];
    buffer_free(data, shared);
    return hash;
}

static void hash_sums(struct rank *rank)
{
    const size_t counts[] = {7, 8, 1001, 20000, 150001};
    _Atomic uint64_t *agreed = (void *)rank->argument;
    uint64_t all = 0, unset = 0;

    for (colld_type type = COLLD_BFLOAT16; type <= COLLD_FLOAT32; type++) {
        for (size_t i = 0; i < LENGTH(counts); i++) {
            const uint64_t hash = hash_of_sum(rank, type, counts[i], false, true);
            CHECK(hash == hash_of_sum(rank, type, counts[i], true, true));
            CHECK(hash == hash_of_sum(rank, type, counts[i], true, false));
            CHECK(hash == hash_of_sum(rank, type, counts[i], rank->rank % 2, rank->rank % 3));
            all = all * 31 + hash;
        }
    }
    CHECK(atomic_compare_exchange_strong(agreed, &unset, all) || unset == all);
}

TEST(bits_are_the_same_on_every_rank_and_in_every_way)
{
    /* The second of each pair has the same ranks together, on other nodes. */
    const char *const layouts[] = {"00000", "2010212 0121020", "01234 43210", "000010000"};
    uint64_t *agreed = colld_alloc(sizeof(*agreed));
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        *agreed = 0;
        run_jobs(layouts[i], hash_sums, agreed);
        assert_int_not_equal(*agreed, 0);
    }
    colld_free(agreed);
}

static double reduce_one(const struct rank *rank, colld_type type, colld_op op, double input)
{
    uint64_t element;
    reference_store(type, &element, 0, input);
    CHECK_OK(colld_allreduce(rank->group, &element, &element, 1, type, op, NULL));
    return (double)reference_load(type, &element, 0);
}

static void check_awkward_values(struct rank *rank)
{
    CHECK(reduce_one(rank, COLLD_FLOAT16, COLLD_AVG, 40000) == 40000);
    CHECK(reduce_one(rank, COLLD_BFLOAT16, COLLD_AVG, 0x1p127) == 0x1p127);
    CHECK(reduce_one(rank, COLLD_UINT8, COLLD_SUM, 200) == 200 * rank->size % 256);
    for (int odd = 0; odd < rank->size; odd++) {
        CHECK(isnan(reduce_one(rank, COLLD_FLOAT32, COLLD_MAX, rank->rank == odd ? NAN : rank->rank)));
        CHECK(signbit(reduce_one(rank, COLLD_FLOAT64, COLLD_MIN, rank->rank == odd ? -0.0 : 0.0)));
        CHECK(reduce_one(rank, COLLD_UINT64, COLLD_MIN, rank->rank == odd ? 5 : -0x1p62) == 5);
    }
}

TEST(awkward_values_follow_the_rules)
{
    run_jobs("00 01 0112", check_awkward_values, NULL);
}

static void count_between_barriers(struct rank *rank)
{
    for (int round = 1; round <= 200; round++) {
        if (round % 50 == rank->rank)
            usleep(5000);
        rank->job->count++;
        CHECK_OK(colld_barrier(rank->group, NULL));
        CHECK(rank->job->count >= round * rank->size);
    }
}

TEST(nobody_passes_a_barrier_early)
{
    run_jobs("000 01012", count_between_barriers, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(sizes_to_64_mib_are_right_on_one_node),
        CLUSTER_TEST(sizes_to_64_mib_are_right_across_nodes),
        CLUSTER_TEST(sizes_are_right_with_more_nodes_and_members),
        CLUSTER_TEST(bits_are_the_same_on_every_rank_and_in_every_way),
        CLUSTER_TEST(awkward_values_follow_the_rules),
        CLUSTER_TEST(nobody_passes_a_barrier_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
