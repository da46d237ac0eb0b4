/* Users who share daemons and a network link. */
#include <signal.h>

#include "tests/harness/background_job.h"
#include "tests/harness/forcing.h"
#include "tests/harness/results.h"
#include "tests/harness/survival.h"
#include "tests/harness/users.h"

/* The last rank comes when the test says so. */
static void sum_own_ids(struct rank *rank)
{
    uint64_t sum = geteuid();
    job_await(rank->job, rank->rank == rank->size - 1);
    CHECK_OK(colld_join("shared name", rank->rank, rank->size, &rank->group));
    CHECK_OK(colld_allreduce(rank->group, &sum, &sum, 1, COLLD_UINT64, COLLD_SUM, NULL));
    CHECK(sum == (uint64_t)rank->size * geteuid());
}

static void take_the_last_rank(struct rank *process)
{
    setenv("COLLD_TIMEOUT", "200ms", 1);
    CHECK_FAILS(colld_join("shared name", 2, 3, &process->group), COLLD_ERR_TIMEOUT, "with 1 of 3 ranks");
}

TEST(users_who_choose_the_same_name_never_meet)
{
    cluster_start((struct cluster_options){.nodes = 2});
    for (int spread = 0; spread < 2; spread++) {
        struct job *first = job_start_unjoined_as(FIRST_USER, spread ? "010" : "000", sum_own_ids, NULL);
        EVENTUALLY(node_waiting_ranks(0) + node_waiting_ranks(1) == 2);
        job_finish(job_start_unjoined_as(SECOND_USER, "0", take_the_last_rank, NULL));

        struct job *second = job_start_unjoined_as(SECOND_USER, spread ? "01" : "00", sum_own_ids, NULL);
        second->count++;
        job_finish(second);
        first->count++;
        job_finish(first);
    }
    cluster_stop();
}

static struct job *start_bulk(enum user user, const char *layout, const struct loss_case *loss_case)
{
    struct job *job = job_start_as(user, layout, check_until_loss, loss_case);
    job_await(job, job->size);
    return job;
}

static void end_bulk(struct job *job, const struct loss_case *loss_case)
{
    job_kill_rank(job, loss_case->victim);
    job_finish(job);
}

TEST(users_who_share_the_wire_get_right_results_under_every_algorithm_while_a_rank_dies)
{
    for (unsigned turn = 0; turn < forcing_turns(); turn++) {
        const struct loss_case loss_case = {MIB, .shared = true, .victim = (int)turn % 3};
        CLEANUP(free) char *rules = forcing_rules(turn, turn), *config = NULL;
        assert_true(asprintf(&config, "[daemon]\nworkers = %u\n[user %u]\nweight = %u\n%s", 1 + turn % 2,
                             user_id(FIRST_USER), 1 + turn % 3 * 4, rules) > 0);
        cluster_start((struct cluster_options){.nodes = 3, .config = config});

        struct job *bulk = start_bulk(turn % 2, "012", &loss_case);
        struct job *first = job_start_as(FIRST_USER, "0120", check_random_calls, &(int){60});
        struct job *second = job_start_as(SECOND_USER, "210", check_random_calls, &(int){60});
        usleep(50000);
        end_bulk(bulk, &loss_case);
        job_finish(first);
        job_finish(second);
        cluster_stop();
    }
}

static void sum_when_told(struct rank *rank)
{
    check_members(rank, job_ranks(rank->job));
    rank->job->count++;
    job_await(rank->job, rank->size + 1);
    CHECK_OK(pattern_allreduce(rank->group, buffer_new(16 * MIB, true), 4 * MIB, 1, false));
}

/* What was sent to the frozen node stays unacknowledged until the others have finished. */
TEST(a_job_that_is_stuck_on_a_frozen_node_holds_up_no_other_job_of_either_user)
{
    const struct loss_case loss_case = {4 * MIB, .shared = true, .victim = 1};
    cluster_start((struct cluster_options){.nodes = 3, .peer_timeout = "1000s"});
    struct job *stuck = start_bulk(FIRST_USER, "01", &loss_case);

    for (int round = 0; round < 6; round++) {
        struct job *others[] = {job_start_as(FIRST_USER, "02", sum_when_told, NULL),
                                job_start_as(SECOND_USER, "02", sum_when_told, NULL)};
        for (size_t i = 0; i < LENGTH(others); i++)
            job_await(others[i], 2);
        kill(cluster.nodes[1].pid, SIGSTOP);
        usleep(20000);
        for (size_t i = 0; i < LENGTH(others); i++) {
            others[i]->count++;
            job_finish(others[i]);
        }
        kill(cluster.nodes[1].pid, SIGCONT);
    }
    end_bulk(stuck, &loss_case);
    cluster_stop();
}

static void sum_twice(struct rank *rank)
{
    static uint32_t data[MIB];
    for (int round = 1; round <= 2; round++) {
        CHECK_OK(pattern_allreduce(rank->group, data, LENGTH(data), (uint32_t)round, true));
        rank->job->count++;
        job_await(rank->job, round * (rank->size + 1));
    }
}

/* Competing users deepen a group's pipeline. A node that has just restarted has yet to hear of them. */
TEST(nodes_plan_alike_after_a_restart_while_users_compete)
{
    cluster_start((struct cluster_options){
        .nodes = 2, .managed = true, .config = "[rule shallow]\nsegment = 64K\ndepth = 1\n"});
    struct job *jobs[] = {job_start_as(FIRST_USER, "01", background_job, NULL), NULL};
    background_job_await(jobs[0]);
    jobs[1] = job_start_as(SECOND_USER, "01", sum_twice, NULL);
    for (int round = 1; round <= 2; round++) {
        job_await(jobs[1], 3 * round - 1);
        node_restart(round % 2, SIGTERM);
        jobs[1]->count++;
    }
    job_finish(jobs[1]);
    background_job_stop(jobs[0]);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(users_who_choose_the_same_name_never_meet),
        CLUSTER_TEST(users_who_share_the_wire_get_right_results_under_every_algorithm_while_a_rank_dies),
        CLUSTER_TEST(a_job_that_is_stuck_on_a_frozen_node_holds_up_no_other_job_of_either_user),
        CLUSTER_TEST(nodes_plan_alike_after_a_restart_while_users_compete),
    };
    require_two_users();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
