/* Small inputs on which collective libraries have been known to go wrong. With "long", the slow ones. */
#include "tests/harness/forcing.h"
#include "tests/harness/job.h"

static void compare_unsigned(struct rank *rank)
{
    const uint64_t large = ((uint64_t)1 << 63) + 1, own = rank->rank ? large : 5;
    uint64_t least, greatest;
    CHECK_OK(colld_allreduce(rank->group, &own, &least, 1, COLLD_UINT64, COLLD_MIN, NULL));
    CHECK_OK(colld_allreduce(rank->group, &own, &greatest, 1, COLLD_UINT64, COLLD_MAX, NULL));
    CHECK(least == 5 && greatest == large);
}

TEST(unsigned_numbers_are_compared_as_unsigned)
{
    run_jobs("00 01", compare_unsigned, NULL);
}

static void sum_past_a_vector(struct rank *rank)
{
    uint8_t bytes[65];
    memset(bytes, 200, sizeof(bytes));
    CHECK_OK(
        colld_allreduce(rank->group, COLLD_IN_PLACE, bytes, sizeof(bytes), COLLD_UINT8, COLLD_SUM, NULL));
    for (size_t i = 0; i < sizeof(bytes); i++)
        CHECK(bytes[i] == 144);
}

TEST(sums_wrap_in_a_vector_and_in_its_tail)
{
    run_jobs("00 01", sum_past_a_vector, NULL);
}

static void with_each_algorithm(const char *layout, rank_main *main)
{
    for (unsigned turn = 0; turn < forcing_turns(); turn++) {
        CLEANUP(free) char *rules = forcing_rules(turn, turn);
        run_job_with(layout, (struct cluster_options){.config = rules}, main, NULL);
    }
}

static void sum_what_cancels(struct rank *rank)
{
    const float terms[] = {1e8F, 1, -1e8F, 1};
    float inputs[9];
    uint32_t sums[LENGTH(inputs)], firsts[LENGTH(inputs)];
    for (size_t i = 0; i < LENGTH(inputs); i++)
        inputs[i] = terms[rank->rank];

    CHECK_OK(colld_allreduce(rank->group, inputs, sums, LENGTH(sums), COLLD_FLOAT32, COLLD_SUM, NULL));
    memcpy(firsts, sums, sizeof(sums));
    CHECK_OK(colld_bcast(rank->group, firsts, LENGTH(firsts), COLLD_UINT32, 0, NULL));
    CHECK(memcmp(firsts, sums, sizeof(sums)) == 0);
}

TEST(every_algorithm_gives_all_ranks_the_same_bits)
{
    with_each_algorithm("0123", sum_what_cancels);
}

static void sum_one_element(struct rank *rank)
{
    const int32_t own = rank->rank + 1;
    int32_t *guarded = buffer_new(3 * sizeof(*guarded), true);
    guarded[0] = guarded[1] = guarded[2] = -7;
    CHECK_OK(colld_allreduce(rank->group, &own, &guarded[1], 1, COLLD_INT32, COLLD_SUM, NULL));
    CHECK(guarded[0] == -7 && guarded[1] == 15 && guarded[2] == -7);
    buffer_free(guarded, true);
}

TEST(every_algorithm_takes_fewer_elements_than_nodes)
{
    with_each_algorithm("01234", sum_one_element);
}

static void trade_in_place(struct rank *rank)
{
    size_t counts[3] = {1, 1, 1};
    int32_t blocks[2];
    counts[rank->rank] = 0;
    for (int i = 0; i < 2; i++)
        blocks[i] = 10 * rank->rank + i + (i >= rank->rank);

    CHECK_OK(
        colld_alltoallv(rank->group, COLLD_IN_PLACE, NULL, NULL, blocks, counts, NULL, COLLD_INT32, NULL));
    for (int i = 0; i < 2; i++)
        CHECK(blocks[i] == 10 * (i + (i >= rank->rank)) + rank->rank);
}

TEST(an_alltoallv_in_place_may_send_nothing_to_itself)
{
    run_jobs("000 010 012", trade_in_place, NULL);
}

static void reduce_in_place_at_rank_1(struct rank *rank)
{
    double data[4096];
    for (int blocking = 0; blocking < 2; blocking++) {
        colld_request *request = NULL;
        for (size_t i = 0; i < LENGTH(data); i++)
            data[i] = rank->rank + 1;
        CHECK_OK(colld_reduce(rank->group, rank->rank ? COLLD_IN_PLACE : data, rank->rank ? data : NULL,
                              LENGTH(data), COLLD_FLOAT64, COLLD_SUM, 1, blocking ? NULL : &request));
        CHECK(blocking || colld_wait(request, -1) == COLLD_OK);
        for (size_t i = 0; i < LENGTH(data); i++)
            CHECK(data[i] == (rank->rank ? 3 : 1));
    }
}

TEST(a_reduce_in_place_works_away_from_rank_0)
{
    run_jobs("00 01", reduce_in_place_at_rank_1, NULL);
}

static void reduce_with_one_buffer(struct rank *rank)
{
    int32_t data[4];
    for (int i = 0; i < 4; i++)
        data[i] = (rank->rank + 1) * (i + 1);
    CHECK_OK(colld_reduce(rank->group, data, data, 4, COLLD_INT32, COLLD_SUM, 0, NULL));
    for (int i = 0; i < 4; i++)
        CHECK(data[i] == (rank->rank ? 2 : 3) * (i + 1));
}

TEST(a_reduce_writes_only_to_its_root)
{
    run_jobs("00 01", reduce_with_one_buffer, NULL);
}

static void disagree_on_counts(struct rank *rank)
{
    const size_t counts[][2] = {{8, 4}, {4, 0}};
    int32_t data[8] = {0};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        const size_t count = counts[i][rank->rank == 1];
        CHECK_FAILS(colld_allreduce(rank->group, data, data, count, COLLD_INT32, COLLD_SUM, NULL),
                    COLLD_ERR_MISMATCH, "%s passed %zu int32", job_rank_name(rank->job, 1), counts[i][1]);
    }
}

TEST(a_rank_with_fewer_elements_or_none_is_named_to_all)
{
    run_jobs("000 012", disagree_on_counts, NULL);
}

/* Groups that are kept may run out, but then for all ranks alike. */
static bool split_or_all_fail(const struct rank *rank, colld_group **group)
{
    const colld_status status = colld_split(rank->group, 0, 0, group);
    CHECK(status == COLLD_OK || (status == COLLD_ERR_LIMIT && *colld_last_error()));

    int32_t failures = status != COLLD_OK;
    CHECK_OK(colld_allreduce(rank->group, COLLD_IN_PLACE, &failures, 1, COLLD_INT32, COLLD_SUM, NULL));
    CHECK(failures == 0 || failures == rank->size);
    return status == COLLD_OK;
}

struct splits {
    uint32_t kept, cycles;
};

static void split_many(struct rank *rank)
{
    const struct splits *splits = rank->argument;
    CLEANUP(free) colld_group **groups = buffer_new(splits->kept * sizeof(*groups), false);
    uint32_t kept = 0, value;

    while (kept < splits->kept && split_or_all_fail(rank, &groups[kept]))
        kept++;
    for (uint32_t i = 0; i < kept; i++) {
        CHECK_OK(pattern_allreduce(groups[i], &value, 1, i, true));
        colld_leave(groups[i]);
    }

    for (uint32_t cycle = 0; cycle < splits->cycles; cycle++) {
        colld_group *group;
        CHECK_OK(colld_split(rank->group, 0, -rank->rank, &group));
        CHECK(colld_rank(group) == rank->size - 1 - rank->rank);
        CHECK_OK(pattern_allreduce(group, &value, 1, cycle, true));
        colld_leave(group);
    }
}

TEST(groups_can_be_split_off_and_left_again_and_again)
{
    run_job("010", true, split_many, &(struct splits){100, 300});
}

TEST(groups_never_run_out)
{
    run_job("01", true, split_many, &(struct splits){3000, 70000});
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(unsigned_numbers_are_compared_as_unsigned),
        CLUSTER_TEST(sums_wrap_in_a_vector_and_in_its_tail),
        CLUSTER_TEST(every_algorithm_gives_all_ranks_the_same_bits),
        CLUSTER_TEST(every_algorithm_takes_fewer_elements_than_nodes),
        CLUSTER_TEST(an_alltoallv_in_place_may_send_nothing_to_itself),
        CLUSTER_TEST(a_reduce_in_place_works_away_from_rank_0),
        CLUSTER_TEST(a_reduce_writes_only_to_its_root),
        CLUSTER_TEST(a_rank_with_fewer_elements_or_none_is_named_to_all),
        CLUSTER_TEST(groups_can_be_split_off_and_left_again_and_again),
    };
    const struct CMUnitTest slow[] = {CLUSTER_TEST(groups_never_run_out)};

    if (argc > 1 && strcmp(argv[1], "long") == 0)
        return cmocka_run_group_tests(slow, NULL, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
