/* Ranks and daemons use a rank's buffers where they are, and waiting ranks take over the daemon's work. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include "tests/harness/sample.h"

#define LARGE ((size_t)4 << 20)

static int count_peer_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (char line[512]; fgets(line, sizeof(line), maps);)
        count += strstr(line, " r--s ") && strstr(line, "colld-region");
    fclose(maps);
    return count;
}

/* Each call is made in every mode. The earlier ones get the regions mapped. */
static void run_everything(struct rank *rank)
{
    const size_t counts[] = {5000, 90000};

    for (uint32_t call = 0; call < FUNCTIONS * LENGTH(counts); call++) {
        for (unsigned turn = 0; turn < 5; turn++) {
            const struct call_spec spec = {call / 2, counts[call % 2], (int)turn % rank->size,
                                           .salt = call + turn};
            const struct call_mode modes[] = {{true, true},
                                              {true, rank->rank != 1},
                                              {rank->rank != 0, true},
                                              {true, false},
                                              {false, false}};
            CHECK_OK(sample_run(rank, spec, modes[turn]));
        }
    }
}

static void run_with_mappings(struct rank *rank)
{
    run_everything(rank);
    CHECK(count_peer_mappings() > 0);
    colld_leave(TAKE(rank->group));
    CHECK(count_peer_mappings() == 0);
}

TEST(members_read_one_anothers_regions_in_every_collective)
{
    run_job("00 00000 0000000011111111", true, run_with_mappings, NULL);
}

static void run_with_a_limit(struct rank *rank)
{
    if (rank->rank == 1)
        CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY - 1, RLIM_INFINITY}) == 0);
    run_everything(rank);
    CHECK((count_peer_mappings() == 0) == (rank->rank == 1));
}

TEST(a_member_that_maps_nothing_still_gets_its_results)
{
    run_job("000", true, run_with_a_limit, NULL);
}

/* Ranks begin to wait at different points of the daemon's work. Each call's input is the last one's
 * output. */
static void chain_calls(struct rank *rank)
{
    uint32_t *data = buffer_new(LARGE * sizeof(*data), true);

    for (uint32_t turn = 0; turn < 12; turn++) {
        struct sample *sample =
            sample_new((struct call_spec){turn % 2 ? ALLTOALL : ALLGATHER, LARGE / 16, .salt = turn},
                       rank->rank, rank->size, turn % 4 < 2);
        colld_request *first, *second, *third = sample_post(sample, rank->group);

        pattern_fill(data, LARGE, rank->rank, turn);
        CHECK_OK(colld_allreduce(rank->group, data, data, LARGE, COLLD_UINT32, COLLD_SUM, &first));
        CHECK_OK(colld_allreduce(rank->group, data, data, LARGE, COLLD_UINT32, COLLD_MAX, &second));
        usleep(turn * 700);
        CHECK_OK(colld_wait(second, -1));
        CHECK_OK(colld_wait(first, -1));
        CHECK(pattern_is_summed(data, LARGE, rank->size, turn));
        sample_finish(sample, third);
    }
    buffer_free(data, true);
}

TEST(calls_stay_in_order_when_waiting_ranks_take_them_over)
{
    run_job("00 000", true, chain_calls, NULL);
}

static long daemon_shared_kib(void)
{
    char line[256];
    long kib = -1;
    snprintf(line, sizeof(line), "/proc/%d/status", cluster.nodes[0].pid);
    FILE *status = fopen(line, "r");
    while (fgets(line, sizeof(line), status))
        kib = strncmp(line, "RssShmem:", 9) == 0 ? strtol(line + 9, NULL, 10) : kib;
    fclose(status);
    CHECK(kib >= 0);
    return kib;
}

static void note_waiting(void *context)
{
    const struct rank *rank = context;
    rank->job->count++;
    colld_set_idle(NULL, NULL);
}

/* The daemon is stopped until all ranks wait. It then touches none of the data, as its resident size
 * shows. */
static void wait_for_a_stopped_daemon(struct rank *rank)
{
    uint32_t *data = buffer_new(LARGE * sizeof(*data), true);
    colld_request *request;

    CHECK_OK(pattern_allreduce(rank->group, data, 100, 0, false));
    pattern_fill(data, LARGE, rank->rank, 1);
    rank->job->count++;
    job_await(rank->job, rank->size + 1);
    CHECK_OK(colld_allreduce(rank->group, data, data, LARGE, COLLD_UINT32, COLLD_SUM, &request));
    colld_set_idle(note_waiting, rank);
    CHECK_OK(colld_wait(request, -1));
    CHECK(pattern_is_summed(data, LARGE, rank->size, 1));
    CHECK(daemon_shared_kib() < 4096);
    CHECK_OK(colld_barrier(rank->group, NULL));
}

TEST(ranks_that_wait_do_the_work_of_a_non_blocking_call)
{
    cluster_start((struct cluster_options){.nodes = 1});
    struct job *job = job_start("00", wait_for_a_stopped_daemon, NULL);
    job_await(job, 2);
    kill(cluster.nodes[0].pid, SIGSTOP);
    job->count++;
    job_await(job, 5);
    kill(cluster.nodes[0].pid, SIGCONT);
    job_finish(job);
    cluster_stop();
}

static void *abort_soon(void *context)
{
    const struct rank *rank = context;
    job_await(rank->job, 1);
    usleep(rank->job->number * 371 % 3000);
    colld_abort(rank->group, "for the test");
    return NULL;
}

/* Rank 0 overwrites its input as soon as its aborted call has returned. */
static void take_the_input_back(struct rank *rank)
{
    uint32_t *data = buffer_new(LARGE * sizeof(*data), true);
    colld_status status = COLLD_OK;
    pthread_t thread;

    pattern_fill(data, LARGE, 0, 7);
    CHECK(rank->rank != 0 || pthread_create(&thread, NULL, abort_soon, rank) == 0);
    for (int call = 0; status == COLLD_OK; call++) {
        status = colld_bcast(rank->group, data, LARGE, COLLD_UINT32, 0, NULL);
        CHECK(status != COLLD_OK || rank->rank == 0 || pattern_is_of(data, LARGE, 0, 7));
        rank->job->count += call == 2;
    }
    for (size_t i = LARGE; i > 0; i -= 1024)
        data[i - 1] = 0;
    CHECK(status == COLLD_ERR_ABORTED);
    CHECK(rank->rank != 0 || pthread_join(thread, NULL) == 0);
}

TEST(no_call_succeeds_on_an_input_that_its_owner_has_reused)
{
    run_job("00 00 00 00 000 000 000 000 01 01 01 01 01 01 012 012 012 012", true, take_the_input_back, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(members_read_one_anothers_regions_in_every_collective),
        CLUSTER_TEST(a_member_that_maps_nothing_still_gets_its_results),
        CLUSTER_TEST(calls_stay_in_order_when_waiting_ranks_take_them_over),
        CLUSTER_TEST(ranks_that_wait_do_the_work_of_a_non_blocking_call),
        CLUSTER_TEST(no_call_succeeds_on_an_input_that_its_owner_has_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
