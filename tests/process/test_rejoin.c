/* Joins that a death or an unsteady cluster disturbs, and ranks that come back. */
#include <signal.h>

#include "tests/harness/results.h"
#include "tests/harness/shell.h"
#include "tests/harness/survival.h"

/* A name always has the same coordinator, so a test that targets each node in turn also targets the
 * coordinator. */
#define NAME "same"

/* Waits until each rank is in its join. Then it sleeps while the nodes exchange their offers, which cannot be
 * observed. */
static void await_waiting_ranks(const struct job *job)
{
    for (int node = 0; node < cluster.size; node++)
        EVENTUALLY(node_waiting_ranks(node) == (size_t)__builtin_popcountll(job_ranks_on(job, node)));
    usleep(300000);
}

static void join_and_sum(struct rank *rank)
{
    CHECK_OK(colld_join(NAME, rank->rank, rank->size, &rank->group));
    check_members(rank, job_ranks(rank->job));
}

/* One rank never comes. */
static void hear_of_the_loss_in_the_join(struct rank *rank)
{
    setenv("COLLD_TIMEOUT", "1000s", 1);
    const struct loss_case *loss_case = rank->argument;
    const colld_status status = colld_join(NAME, rank->rank, rank->size + 1, &rank->group);
    if (rank->rank == loss_case->victim)
        CHECK_FAILS(status, COLLD_ERR_NO_DAEMON, "has gone");
    else
        check_loss(rank, loss_case, status);
}

static void kill_in_a_join(const char *layout, struct loss_case loss_case)
{
    struct job *job = job_start_unjoined(layout, hear_of_the_loss_in_the_join, &loss_case);
    const int node = job->nodes[loss_case.victim];
    await_waiting_ranks(job);
    if (loss_case.with_its_daemon)
        node_kill(node);
    else
        job_kill_rank(job, loss_case.victim);
    job_finish(job);

    if (loss_case.with_its_daemon)
        node_start(node);
    job_finish(job_start_unjoined(layout, join_and_sum, NULL));
}

TEST(a_rank_that_dies_in_a_join_is_named_to_the_others_and_all_can_try_again)
{
    cluster_start((struct cluster_options){.nodes = 3});
    kill_in_a_join("000", (struct loss_case){.victim = 1});
    for (int victim = 0; victim < 3; victim++)
        kill_in_a_join("0120", (struct loss_case){.victim = victim});
    cluster_stop();
}

TEST(a_daemon_that_dies_in_a_join_is_named_whether_or_not_it_is_the_coordinator)
{
    cluster_start((struct cluster_options){.nodes = 3});
    for (int victim = 0; victim < 3; victim++)
        kill_in_a_join("012", (struct loss_case){.victim = victim, .with_its_daemon = true});
    cluster_stop();
}

static void join_with_the_last_held_back(struct rank *rank)
{
    if (rank->rank == rank->size - 1)
        job_await(rank->job, 1);
    join_and_sum(rank);
}

TEST(a_join_outlives_a_coordinator_that_has_none_of_its_ranks)
{
    const char *const layouts[] = {"121", "020", "010"};
    cluster_start((struct cluster_options){.nodes = 3});
    for (int victim = 0; victim < 3; victim++) {
        struct job *job = job_start_unjoined(layouts[victim], join_with_the_last_held_back, NULL);
        EVENTUALLY(node_waiting_ranks(job->nodes[0]) == 1 && node_waiting_ranks(job->nodes[1]) == 1);
        usleep(100000);
        node_kill(victim);
        job->count++;
        job_finish(job);
        node_start(victim);
    }
    cluster_stop();
}

/* _Fork runs no handlers, so the child keeps its parent's connection open. It goes when the job's count is
 * 0. */
static void leave_a_bare_child(const struct rank *rank)
{
    rank->job->count++;
    if (rank->rank == 0 && _Fork() == 0) {
        for (const int64_t end = clock_now() + 2 * TEST_TIMEOUT; rank->job->count && clock_now() < end;)
            usleep(10000);
        _exit(0);
    }
    rank->job->count++;
}

static void die_behind_a_child(struct rank *rank)
{
    const struct loss_case loss_case = {.victim = 0};
    CHECK_OK(colld_barrier(rank->group, NULL));
    leave_a_bare_child(rank);
    if (rank->argument)
        check_loss(rank, &loss_case, colld_join(NAME, rank->rank, rank->size + 1, &(colld_group *){NULL}));
    else if (rank->rank == 0)
        pause();
    else
        check_loss(rank, &loss_case, colld_barrier(rank->group, NULL));
}

TEST(a_child_made_without_fork_handlers_hides_no_death_from_a_call_or_a_join)
{
    cluster_start((struct cluster_options){.nodes = 2});
    for (int in_join = 0; in_join < 2; in_join++) {
        struct job *job = job_start("001", die_behind_a_child, in_join ? &in_join : NULL);
        job_await(job, 2 * job->size);
        if (in_join)
            await_waiting_ranks(job);
        job_kill_rank(job, 0);
        job_finish_rank(job, 1);
        job_finish_rank(job, 2);
        EVENTUALLY(node_is_idle(0));
        job->count = 0;
        job_finish(job);
    }
    cluster_stop();
}

static void sum_and_join_again(struct rank *rank)
{
    CHECK_OK(colld_join(NAME, rank->rank, rank->size, &rank->group));
    CHECK(sum_until_failure(rank->group, 100000, &rank->job->count) != COLLD_OK);
    CHECK(last_error_has("%s", cluster.nodes[rank->job->nodes[1]].name));
    if (rank->rank == 1)
        return;
    colld_leave(TAKE(rank->group));
    /* So that the restarted rank comes while some still hold the broken group. */
    usleep(20000 * (unsigned)rank->rank);
    join_and_sum(rank);
}

static void come_back_as_rank_1(struct rank *process)
{
    struct rank rank = {process->job, 1, *(const int *)process->argument, NULL, NULL};
    CHECK_OK(colld_join(NAME, rank.rank, rank.size, &rank.group));
    check_members(&rank, RANK_BIT(rank.size) - 1);
    colld_leave(rank.group);
}

static void restart_rank_1(const char *layout, const char *new_node, bool with_its_daemon)
{
    struct job *job = job_start_unjoined(layout, sum_and_join_again, NULL);
    job_await(job, job->size);
    if (with_its_daemon) {
        node_kill(job->nodes[1]);
        node_start(job->nodes[1]);
    } else {
        job_kill_rank(job, 1);
    }
    job_finish(job_start_unjoined(new_node, come_back_as_rank_1, &job->size));
    job_finish(job);
}

TEST(a_restarted_rank_comes_back_by_joining_the_same_name_on_any_node)
{
    cluster_start((struct cluster_options){.nodes = 3});
    restart_rank_1("000", "0", false);
    restart_rank_1("0110", "1", false);
    restart_rank_1("0110", "2", false);
    restart_rank_1("0120", "1", true);
    cluster_stop();
}

/* Rank 0 says when to stop, which is when the test has set the job's count. */
static void join_under_many_names(struct rank *rank)
{
    for (int32_t round = 0, stop = 0; !stop; round++) {
        char name[32];
        snprintf(name, sizeof(name), "steady%d", round);
        colld_leave(rank->group);
        CHECK_OK(colld_join(name, rank->rank, rank->size, &rank->group));
        stop = rank->job->count;
        CHECK_OK(colld_bcast(rank->group, &stop, 1, COLLD_INT32, 0, NULL));
    }
}

/* Tries until a group works after the test has set the job's count. */
static void join_until_it_works(struct rank *rank)
{
    setenv("COLLD_TIMEOUT", "5s", 1);
    for (int32_t stop = 0; !stop; usleep(1000)) {
        colld_leave(TAKE(rank->group));
        int32_t wanted = rank->job->count;
        colld_status status = colld_join(NAME, rank->rank, rank->size, &rank->group);
        if (status == COLLD_OK)
            status = colld_allreduce(rank->group, &wanted, &wanted, 1, COLLD_INT32, COLLD_MIN, NULL);
        stop = status == COLLD_OK && wanted;
        CHECK(status == COLLD_OK || status == COLLD_ERR_RANK_LOST || status == COLLD_ERR_TIMEOUT ||
              (status == COLLD_ERR_NO_DAEMON && rank->job->nodes[rank->rank] == 2));
    }
}

TEST(joins_converge_while_a_node_flaps)
{
    cluster_start((struct cluster_options){.nodes = 3});
    struct job *beside = job_start_unjoined("010", join_under_many_names, NULL);
    struct job *across = job_start_unjoined("012", join_until_it_works, NULL);
    for (unsigned round = 0; round < 12; round++) {
        usleep(9000 * round);
        (round % 3 ? node_kill : node_stop)(2);
        node_start(2);
    }
    beside->count = across->count = 1;
    job_finish(beside);
    job_finish(across);
    cluster_stop();
}

static void join_or_hear_of_the_lists(struct rank *rank)
{
    setenv("COLLD_TIMEOUT", "3s", 1);
    const colld_status status = colld_join(rank->job->name, rank->rank, rank->size, &rank->group);
    if (status != COLLD_OK) {
        CHECK(last_error_has("list of nodes"));
        return;
    }
    CHECK_OK(colld_set_timeout(rank->group, -1));
    check_members(rank, job_ranks(rank->job));
}

/* Node 0 does not know of node 2, which the others choose as the coordinator for a third of all names. */
TEST(joins_converge_or_say_why_not_where_node_lists_differ)
{
    char command[256];
    cluster_start((struct cluster_options){.nodes = 3, .unstarted = true});
    snprintf(command, sizeof(command), "sed -i 's/ %s$//' %s", cluster.nodes[2].name,
             cluster.nodes[0].config);
    run_shell(command);
    for (int node = 0; node < cluster.size; node++)
        node_start(node);

    struct job *jobs[16];
    for (size_t i = 0; i < LENGTH(jobs); i++)
        jobs[i] = job_start_unjoined("01", join_or_hear_of_the_lists, NULL);
    for (size_t i = 0; i < LENGTH(jobs); i++)
        job_finish(jobs[i]);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_rank_that_dies_in_a_join_is_named_to_the_others_and_all_can_try_again),
        CLUSTER_TEST(a_daemon_that_dies_in_a_join_is_named_whether_or_not_it_is_the_coordinator),
        CLUSTER_TEST(a_join_outlives_a_coordinator_that_has_none_of_its_ranks),
        CLUSTER_TEST(a_child_made_without_fork_handlers_hides_no_death_from_a_call_or_a_join),
        CLUSTER_TEST(a_restarted_rank_comes_back_by_joining_the_same_name_on_any_node),
        CLUSTER_TEST(joins_converge_while_a_node_flaps),
        CLUSTER_TEST(joins_converge_or_say_why_not_where_node_lists_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
