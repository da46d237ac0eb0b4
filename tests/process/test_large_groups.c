/* Groups too large for buffers of blocks to pass through the windows. Their ranks are threads. */
#include "proto/shm/layout.h"
#include "tests/harness/sample.h"

#define PROCESSES 3
#define THREADS (WINDOW_BLOCKS_MAX / PROCESSES + 1)

/* With 33 elements to a block, a buffer has more than a cell. */
static const struct call_spec specs[] = {
    {ALLGATHER, .count = 1},    {ALLGATHER, .count = 33},     {ALLTOALL, .count = 2},
    {ALLTOALLV, .count = 0},    {REDUCE_SCATTER, .count = 1}, {REDUCE_SCATTER, .count = 33},
    {SCAN, .count = 1},         {SCAN, .count = 17000},       {GATHERV, 33, .root = 511},
    {SCATTER, 33, .root = 512},
};

static void check_a_wrong_block(const struct rank *rank)
{
    CLEANUP(sample_free)
    struct sample *sample =
        sample_new((struct call_spec){ALLTOALLV, .count = 1}, rank->rank, rank->size, false);
    if (rank->rank == 510)
        sample->ends[SRC].counts[300] = 0;
    CHECK_FAILS(call_and_wait(rank->group, &sample->arguments, true), COLLD_ERR_MISMATCH,
                "sends 0 uint32 to rank 300 (");
    CHECK(last_error_has("rank 510 (") && last_error_has("which expects 1") && sample_is_untouched(sample));
}

static void be_one_of_many(struct rank *rank)
{
    CHECK_OK(colld_join(rank->job->name, rank->rank, rank->size, &rank->group));
    check_a_wrong_block(rank);
    for (size_t i = 0; i < LENGTH(specs); i++)
        CHECK_OK(sample_run(rank, specs[i], (struct call_mode){.blocking = true}));
}

static void start_threads(struct rank *process)
{
    run_threads(process, THREADS, be_one_of_many);
}

static void run_large_group(const char *layout, int nodes)
{
    cluster_start((struct cluster_options){.nodes = nodes});
    job_finish(job_start_unjoined(layout, start_threads, NULL));
    cluster_stop();
}

TEST(more_than_512_ranks_get_right_results_on_one_node)
{
    run_large_group("000", 1);
}

TEST(more_than_512_ranks_get_right_results_on_two_nodes)
{
    run_large_group("010", 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(more_than_512_ranks_get_right_results_on_one_node),
        CLUSTER_TEST(more_than_512_ranks_get_right_results_on_two_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
