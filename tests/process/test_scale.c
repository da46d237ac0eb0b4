/* Many nodes, many ranks on a node, and many jobs. */
#include "tests/harness/sample.h"
#include "tests/harness/shell.h"

#define JOBS 200

static const struct call_spec specs[] = {
    {ALLREDUCE, .count = 2},
    {ALLREDUCE, .count = 5000},
    {ALLREDUCE, .count = 150001},
    {BCAST, 100000, .root = 77},
    {REDUCE, 100000, .root = 101},
    {ALLGATHER, .count = 3},
    {ALLGATHER, .count = 300},
    {REDUCE_SCATTER, .count = 300},
    {ALLTOALL, .count = 2},
    {ALLTOALLV, .count = 1},
    {SCAN, .count = 2},
    {BARRIER, .count = 0},
};

static void make_each_call(struct rank *rank)
{
    CHECK_OK(colld_join(rank->job->name, rank->rank, rank->size, &rank->group));
    for (unsigned turn = 0; turn < CALL_MODES; turn++)
        for (size_t i = 0; i < LENGTH(specs); i++)
            CHECK_OK(sample_run(rank, specs[i], call_mode_of(turn, rank->rank)));
}

static void be_four_ranks(struct rank *process)
{
    run_threads(process, 4, make_each_call);
}

TEST(four_ranks_on_each_of_32_nodes_get_right_results)
{
    cluster_start((struct cluster_options){.nodes = 32});
    job_finish(job_start_unjoined("0123456789abcdefghijklmnopqrstuv", be_four_ranks, NULL));
    cluster_stop();
}

TEST(on_one_node_256_ranks_get_right_results)
{
    char layout[64 + 1] = "";
    cluster_start((struct cluster_options){.nodes = 1});
    job_finish(job_start_unjoined(memset(layout, '0', sizeof(layout) - 1), be_four_ranks, NULL));
    cluster_stop();
}

static void sum_when_told(struct rank *rank)
{
    CLEANUP(free) uint32_t *data = buffer_new(30000 * sizeof(*data), false);
    CHECK_OK(colld_barrier(rank->group, NULL));
    rank->job->count++;
    while (rank->job->count <= rank->size)
        usleep(100000);
    for (uint32_t call = 0; call < 10; call++)
        CHECK_OK(pattern_allreduce(rank->group, data, call % 2 ? 30000 : 2,
                                   10 * (uint32_t)rank->job->number + call, call % 3));
}

/* The first time that this is called, it only counts. */
static void check_no_more_connections(int node)
{
    char command[384];
    snprintf(command, sizeof(command),
             "cd %s && ss --no-header --tcp --processes | grep -c 'pid=%d,' >>connections && "
             "test $(tail -n 1 connections) -le $(head -n 1 connections)",
             cluster.directory, cluster.nodes[node].pid);
    run_shell(command);
}

TEST(two_hundred_jobs_at_once_get_right_results_over_the_connections_of_one)
{
    struct job *jobs[JOBS];
    cluster_start((struct cluster_options){.nodes = 2, .config = "[daemon]\nworkers = 1\n"});
    for (size_t i = 0; i < JOBS; i++) {
        jobs[i] = job_start(i % 20 == 19 ? "01010101" : "01", sum_when_told, NULL);
        job_await(jobs[i], jobs[i]->size);
        if (i == 0 || i == JOBS - 1)
            check_no_more_connections(0);
    }

    for (size_t i = 0; i < JOBS; i++)
        jobs[i]->count++;
    for (size_t i = 0; i < JOBS; i++)
        job_finish(jobs[i]);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(four_ranks_on_each_of_32_nodes_get_right_results),
        CLUSTER_TEST(on_one_node_256_ranks_get_right_results),
        CLUSTER_TEST(two_hundred_jobs_at_once_get_right_results_over_the_connections_of_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
