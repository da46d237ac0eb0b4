/* After a daemon under a service manager has crashed, groups on its node carry on, and those that span nodes
 * hear why they cannot. */
#include <glob.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "tests/harness/background_job.h"
#include "tests/harness/sample.h"

#define LARGE_COUNT (4 * MIB)

static void crash_under(struct job *job)
{
    for (uint64_t i = 0; i < number_from_environment("RESTARTS", 25); i++) {
        background_job_await(job);
        usleep((useconds_t)(i * 733 % 5000));
        node_restart(0, SIGKILL);
    }
    background_job_stop(job);
}

/* The daemon spends most of its time in the middle of these. */
static void sum_in_place(struct rank *rank)
{
    const bool shared = *(const bool *)rank->argument || rank->rank == 1;
    uint32_t *data = buffer_new(LARGE_COUNT * sizeof(*data), shared);
    for (uint32_t turn = 0; !background_job_is_over(rank); turn++)
        CHECK_OK(pattern_allreduce(rank->group, data, LARGE_COUNT, turn, !shared));
    buffer_free(data, shared);
}

TEST(a_sum_in_place_goes_on_from_where_the_daemon_crashed)
{
    cluster_start((struct cluster_options){.nodes = 1, .managed = true, .no_lending = true});
    crash_under(job_start("000", sum_in_place, &(bool){true}));
    crash_under(job_start("000", sum_in_place, &(bool){false}));
    cluster_stop();
}

static void use_regions_and_split(struct rank *rank)
{
    for (uint32_t turn = 0; !background_job_is_over(rank); turn++) {
        const struct call_spec spec = {turn % FUNCTIONS, 100000, (int)turn % rank->size, turn, false};
        colld_group *copy;
        CHECK_OK(sample_run(rank, spec, (struct call_mode){.shared = true}));
        CHECK_OK(colld_split(rank->group, 0, rank->rank, &copy));
        colld_leave(copy);
    }
}

TEST(other_calls_and_joins_are_run_again)
{
    cluster_start((struct cluster_options){.nodes = 1, .managed = true});
    crash_under(job_start("000", use_regions_and_split, NULL));
    cluster_stop();
}

static void swap_in_place(struct rank *rank)
{
    const size_t count = LARGE_COUNT / 2;
    uint32_t *data = buffer_new(LARGE_COUNT * sizeof(*data), true);
    colld_status status = COLLD_OK;

    rank->job->count++;
    for (uint32_t turn = 0; status == COLLD_OK; turn++) {
        colld_request *request;
        pattern_fill(data, count, rank->rank, turn);
        pattern_fill(data + count, count, rank->rank, turn);
        status = colld_alltoall(rank->group, COLLD_IN_PLACE, data, count, COLLD_UINT32, &request)
                     ?: colld_wait(request, -1);
        CHECK(status != COLLD_OK ||
              (pattern_is_of(data, count, 0, turn) && pattern_is_of(data + count, count, 1, turn)));
    }
    CHECK_FAILS(status, COLLD_ERR_NO_DAEMON, "in the middle of a call that cannot be run again");
    rank->job->count++;
}

TEST(a_call_whose_inputs_are_gone_fails_and_is_never_wrong)
{
    cluster_start((struct cluster_options){.nodes = 1, .managed = true});
    struct job *job = job_start("00", swap_in_place, NULL);
    job_await(job, job->size);
    EVENTUALLY((node_restart(0, SIGKILL), usleep(20000), job->count > job->size));
    job_finish(job);
    cluster_stop();
}

static void rejoin_after_the_crash(struct rank *rank)
{
    uint32_t data[1000];
    colld_status status;
    for (uint32_t turn = 0;
         (status = pattern_allreduce(rank->group, data, LENGTH(data), turn, true)) == COLLD_OK; turn++)
        rank->job->count += turn == 0;
    CHECK(status == COLLD_ERR_RANK_LOST || (rank->rank == 0 && status == COLLD_ERR_NO_DAEMON));
    CHECK(last_error_has("%s", cluster.nodes[0].name) && last_error_has("daemon"));

    colld_leave(TAKE(rank->group));
    CHECK_OK(colld_join(rank->job->name, rank->rank, rank->size, &rank->group));
    CHECK_OK(pattern_allreduce(rank->group, data, LENGTH(data), 0, true));
}

TEST(a_group_that_spans_nodes_fails_and_can_rejoin)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    struct job *job = job_start("01", rejoin_after_the_crash, NULL);
    job_await(job, job->size);
    node_restart(0, SIGKILL);
    job_finish(job);
    cluster_stop();
}

static pid_t find_data_thread(pid_t daemon)
{
    char pattern[64];
    glob_t found;
    pid_t thread = 0;
    snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/comm", daemon);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (file_contains(found.gl_pathv[i], "colld-data"))
            thread = (pid_t)strtol(strstr(found.gl_pathv[i], "task/") + strlen("task/"), NULL, 10);
    globfree(&found);
    return thread;
}

TEST(the_watchdog_is_not_fed_while_a_data_thread_is_stuck)
{
    cluster_start((struct cluster_options){.nodes = 1, .managed = true});
    const struct manager *manager = cluster.nodes[0].manager;
    const pid_t thread = find_data_thread(manager->daemon);
    EVENTUALLY(manager->watchdog >= 2);

    assert_true(ptrace(PTRACE_SEIZE, thread, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0);
    assert_int_equal(waitpid(thread, NULL, __WALL), thread);
    EVENTUALLY(node_logged(0, "data thread 0 does not answer"));
    const int fed = manager->watchdog;
    usleep(300000);
    assert_true(node_is_idle(0));
    assert_int_equal(manager->watchdog, fed);

    assert_int_equal(ptrace(PTRACE_DETACH, thread, 0, 0), 0);
    EVENTUALLY(manager->watchdog > fed);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_sum_in_place_goes_on_from_where_the_daemon_crashed),
        CLUSTER_TEST(other_calls_and_joins_are_run_again),
        CLUSTER_TEST(a_call_whose_inputs_are_gone_fails_and_is_never_wrong),
        CLUSTER_TEST(a_group_that_spans_nodes_fails_and_can_rejoin),
        CLUSTER_TEST(the_watchdog_is_not_fed_while_a_data_thread_is_stuck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
