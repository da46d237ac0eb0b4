/* Joining a group, and the joins that must fail. */
#include <sched.h>
#include <sys/resource.h>

#include "tests/harness/job.h"

static void sum_once(struct rank *rank)
{
    uint32_t value;
    CHECK_OK(pattern_allreduce(rank->group, &value, 1, 1, true));
}

/* Checks that the daemons still work. */
static void finish_with_a_good_job(const char *layout)
{
    job_finish(job_start(layout, sum_once, NULL));
    cluster_stop();
}

static void find_no_daemon(struct rank *rank)
{
    CHECK_FAILS(colld_join("a", 0, 1, &rank->group), COLLD_ERR_NO_DAEMON, "no daemon at %s: start it",
                cluster.nodes[0].socket);
    CHECK(!rank->group);
    CHECK_FAILS(colld_probe(), COLLD_ERR_NO_DAEMON, "no daemon at %s", cluster.nodes[0].socket);
}

TEST(a_missing_daemon_is_named_by_its_socket)
{
    cluster_start((struct cluster_options){.nodes = 1, .unstarted = true});
    job_finish(job_start_unjoined("0", find_no_daemon, NULL));
    node_start(0);
    node_kill(0);
    job_finish(job_start_unjoined("0", find_no_daemon, NULL));
    node_start(0);
    finish_with_a_good_job("00");
}

static void join_with_a_short_timeout(struct rank *rank)
{
    colld_group *group;
    CHECK_OK(colld_probe());
    CHECK_FAILS(colld_join_within("alone", 0, 2, 0, &group), COLLD_ERR_ARGUMENT, "must be positive");
    setenv("COLLD_TIMEOUT", "3600s", 1);
    CHECK_FAILS(colld_join_within("alone", 0, 2, 50, &group), COLLD_ERR_TIMEOUT, "rank 1");
    CHECK_OK(colld_join_within("alone", 0, 1, 60000, &rank->group));
}

TEST(a_join_can_have_a_timeout_of_its_own)
{
    cluster_start((struct cluster_options){.nodes = 1});
    job_finish(job_start_unjoined("0", join_with_a_short_timeout, NULL));
    cluster_stop();
}

static void join_badly(struct rank *rank)
{
    char long_name[257] = "";
    colld_group **group = &rank->group;

    CHECK_FAILS(colld_join(NULL, 0, 1, group), COLLD_ERR_ARGUMENT, "needs a name");
    CHECK_FAILS(colld_join("a", 0, 1, NULL), COLLD_ERR_ARGUMENT, "NULL");
    CHECK_FAILS(colld_join("a", 2, 2, group), COLLD_ERR_ARGUMENT, "no rank 2");
    CHECK_FAILS(colld_join("a", -1, 2, group), COLLD_ERR_ARGUMENT, "no rank -1");
    CHECK_FAILS(colld_join("a", 0, 0, group), COLLD_ERR_ARGUMENT, "size 0");
    CHECK_FAILS(colld_join("a", 0, INT32_MAX, group), COLLD_ERR_LIMIT, "the limit is 1048576");
    CHECK_FAILS(colld_join(memset(long_name, 'a', 256), 0, 1, group), COLLD_ERR_LIMIT, "255 bytes");
    CHECK_FAILS(colld_join("a\033[2J", 0, 1, group), COLLD_ERR_ARGUMENT, "no control characters");
    CHECK_FAILS(colld_join("caf\xe9", 0, 1, group), COLLD_ERR_ARGUMENT, "UTF-8");
    CHECK_FAILS(colld_barrier(NULL, NULL), COLLD_ERR_ARGUMENT, "group is NULL");
    CHECK_FAILS(colld_wait(NULL, 0), COLLD_ERR_ARGUMENT, "request is NULL");
    setenv("COLLD_TIMEOUT", "soon", 1);
    CHECK_FAILS(colld_join("a", 0, 1, group), COLLD_ERR_ARGUMENT, "COLLD_TIMEOUT is \"soon\"");

    unsetenv("COLLD_TIMEOUT");
    CHECK_OK(colld_join("caf\xc3\xa9 \"%s\"", 0, 1, group));
    CHECK_FAILS(colld_set_timeout(*group, -5), COLLD_ERR_ARGUMENT, "not -5");
}

TEST(bad_arguments_to_a_join_are_refused)
{
    cluster_start((struct cluster_options){.nodes = 1});
    job_finish(job_start_unjoined("0", join_badly, NULL));
    cluster_stop();
}

/* Processes 0 and 1 both ask to be rank 0. Rank 1 comes when one of them has been refused. */
static void take_a_rank_twice(struct rank *process)
{
    if (process->rank == 2)
        job_await(process->job, 1);
    const colld_status status = colld_join(process->job->name, process->rank / 2, 2, &process->group);
    if (status == COLLD_OK)
        return sum_once(process);

    CHECK(status == COLLD_ERR_ARGUMENT && last_error_has("rank 0 cannot join"));
    CHECK(last_error_has("taken, by pid %d", process->job->pids[!process->rank]));
    process->job->count++;
}

/* Process 2 asks to be rank 0 of a group that is running. */
static void join_a_running_group(struct rank *process)
{
    if (process->rank == 2) {
        job_await(process->job, 2);
        CHECK_FAILS(colld_join(process->job->name, 0, 2, &process->group), COLLD_ERR_ARGUMENT,
                    "taken, by pid %d", process->job->pids[0]);
        process->job->count++;
        return;
    }
    CHECK_OK(colld_join(process->job->name, process->rank, 2, &process->group));
    process->job->count++;
    job_await(process->job, 3);
    sum_once(process);
}

TEST(a_rank_taken_twice_is_refused_to_the_second)
{
    cluster_start((struct cluster_options){.nodes = 3});
    job_finish(job_start_unjoined("000", take_a_rank_twice, NULL));
    job_finish(job_start_unjoined("012", take_a_rank_twice, NULL));
    job_finish(job_start_unjoined("001", take_a_rank_twice, NULL));
    job_finish(job_start_unjoined("010", join_a_running_group, NULL));
    finish_with_a_good_job("012");
}

static void disagree_on_size(struct rank *rank)
{
    CHECK(colld_join(rank->job->name, rank->rank, 2 + rank->rank, &rank->group) == COLLD_ERR_MISMATCH);
    CHECK(last_error_names(rank->job, 0) && last_error_has("passed size 2"));
    CHECK(last_error_names(rank->job, 1) && last_error_has("passed size 3"));

    CHECK_OK(colld_join(rank->job->name, rank->rank, 2, &rank->group));
    sum_once(rank);
}

TEST(ranks_that_disagree_on_the_size_all_hear_so_and_may_try_again)
{
    cluster_start((struct cluster_options){.nodes = 2});
    for (int i = 0; i < 4; i++)
        job_finish(job_start_unjoined(i ? "01" : "00", disagree_on_size, NULL));
    cluster_stop();
}

/* A rank that retries at once must not form a group with ranks whose refusals are still on their way.
 * Rank 0 passes the odd size and is refused first. Each name has its own coordinator. */
static void retry_at_once_after_a_refusal(struct rank *rank)
{
    for (int round = 0; round < 20; round++) {
        char name[128];
        snprintf(name, sizeof(name), "%s-%d", rank->job->name, round);
        if (rank->rank != 0)
            EVENTUALLY(node_waiting_ranks(rank->job->nodes[0]) == 1);
        CHECK(colld_join(name, rank->rank, rank->size + (rank->rank == 0), &rank->group) ==
              COLLD_ERR_MISMATCH);
        CHECK_OK(colld_join(name, rank->rank, rank->size, &rank->group));
        sum_once(rank);
        colld_leave(TAKE(rank->group));
    }
}

TEST(a_nodes_ranks_are_refused_together)
{
    cpu_set_t all, one = {0};
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_getaffinity(0, sizeof(all), &all) == 0 && sched_setaffinity(0, sizeof(one), &one) == 0);
    cluster_start((struct cluster_options){.nodes = 2});

    /* On one CPU and at idle priority, the other node is preempted after each message that it sends. */
    CHECK(sched_setscheduler(cluster.nodes[1].pid, SCHED_IDLE, &(struct sched_param){0}) == 0);
    job_finish(job_start_unjoined("00", retry_at_once_after_a_refusal, NULL));
    CHECK(sched_setaffinity(0, sizeof(all), &all) == 0);
    cluster_stop();
}

/* Ranks 0 and 2 of 4 come. Rank 2 gives up only once rank 0 is known to be waiting. */
static void wait_for_missing_ranks(struct rank *process)
{
    if (process->rank == 1) {
        EVENTUALLY(node_waiting_ranks(process->job->nodes[0]) == 1);
        setenv("COLLD_TIMEOUT", "500ms", 1);
    }
    CHECK_FAILS(colld_join(process->job->name, 2 * process->rank, 4, &process->group), COLLD_ERR_TIMEOUT,
                "timed out with 2 of 4 ranks: rank 1, rank 3 never joined");
    process->job->count++;
}

TEST(a_join_that_never_fills_says_who_is_missing)
{
    cluster_start((struct cluster_options){.nodes = 2});
    for (int i = 0; i < 2; i++) {
        struct job *job = job_start_unjoined(i ? "01" : "00", wait_for_missing_ranks, NULL);
        job_await(job, 1);
        job_kill_rank(job, 0);
        job_finish(job);
    }
    finish_with_a_good_job("01");
}

static void join_over_and_over(struct rank *rank)
{
    for (int round = 0; round < 300; round++) {
        colld_leave(rank->group);
        CHECK_OK(colld_join(rank->job->name, rank->rank, rank->size, &rank->group));
        if (round % 3 == 0)
            sum_once(rank);
    }
}

TEST(a_name_can_be_joined_again_at_once)
{
    cluster_start((struct cluster_options){.nodes = 5});
    job_finish(job_start("000", join_over_and_over, NULL));
    job_finish(job_start("0110", join_over_and_over, NULL));
    job_finish(job_start("012340", join_over_and_over, NULL));
    cluster_stop();
}

static void keep_many_groups(struct rank *rank)
{
    static colld_group *groups[500];
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) == 0);

    for (size_t i = 0; i < LENGTH(groups); i++) {
        char name[32];
        snprintf(name, sizeof(name), "kept%zu", i);
        CHECK_OK(colld_join(name, rank->rank, rank->size, &groups[i]));
    }
    for (size_t i = 0; i < LENGTH(groups); i++) {
        uint32_t value;
        CHECK_OK(pattern_allreduce(groups[i], &value, 1, (uint32_t)i, true));
        colld_leave(groups[i]);
    }
}

TEST(groups_cost_a_rank_no_descriptors)
{
    run_job("01", true, keep_many_groups, NULL);
}

/* Enough names that each node is the preferred coordinator for some. */
TEST(groups_form_while_other_nodes_are_down_or_come_late)
{
    cluster_start((struct cluster_options){.nodes = 4, .unstarted = true});
    node_start(0);
    node_start(1);
    for (int i = 0; i < 12; i++)
        job_finish(job_start("01", sum_once, NULL));

    node_start(2);
    for (int i = 0; i < 6; i++)
        job_finish(job_start("012", sum_once, NULL));
    cluster_stop();
}

static void join_from_environment(struct rank *rank)
{
    setenv("COLLD_JOB", "from the launcher", 1);
    setenv("COLLD_RANK", rank->rank ? "1" : "0", 1);
    setenv("COLLD_SIZE", "2", 1);
    CHECK_OK(colld_join_env(&rank->group));
    CHECK(colld_rank(rank->group) == rank->rank);
    sum_once(rank);
}

TEST(a_launchers_variables_are_enough_to_join)
{
    cluster_start((struct cluster_options){.nodes = 2});
    job_finish(job_start_unjoined("10", join_from_environment, NULL));
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_missing_daemon_is_named_by_its_socket),
        CLUSTER_TEST(a_join_can_have_a_timeout_of_its_own),
        CLUSTER_TEST(bad_arguments_to_a_join_are_refused),
        CLUSTER_TEST(a_rank_taken_twice_is_refused_to_the_second),
        CLUSTER_TEST(ranks_that_disagree_on_the_size_all_hear_so_and_may_try_again),
        CLUSTER_TEST(a_nodes_ranks_are_refused_together),
        CLUSTER_TEST(a_join_that_never_fills_says_who_is_missing),
        CLUSTER_TEST(a_name_can_be_joined_again_at_once),
        CLUSTER_TEST(groups_cost_a_rank_no_descriptors),
        CLUSTER_TEST(groups_form_while_other_nodes_are_down_or_come_late),
        CLUSTER_TEST(a_launchers_variables_are_enough_to_join),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
