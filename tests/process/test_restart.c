/* A restart of a daemon pauses the jobs that run on it, and fails no call. $RESTARTS makes the loops
 * longer. */
#include <poll.h>
#include <signal.h>

#include "tests/harness/background_job.h"
#include "tests/harness/sample.h"

/* Each group takes 16 bytes of the store's 120 KiB for names, so this many fill more than half of it but not
 * all. */
#define GROUPS_TO_FILL 4500

static int restarts(int usual)
{
    return (int)number_from_environment("RESTARTS", usual);
}

static void take_down(int node)
{
    cluster.nodes[node].manager->holds_back = true;
    kill(cluster.nodes[node].manager->daemon, SIGTERM);
    EVENTUALLY(!cluster.nodes[node].manager->daemon);
}

static void restart_in_turn(struct cluster_options options, const char *layout, const void *splits)
{
    options.managed = true;
    cluster_start(options);
    struct job *job = job_start(layout, background_job, splits);
    for (int i = 0; i < restarts(12); i++) {
        background_job_await(job);
        node_restart(i % cluster.size, SIGTERM);
    }
    background_job_stop(job);
    cluster_stop();
}

TEST(a_job_on_one_node_outlives_restarts)
{
    restart_in_turn((struct cluster_options){.nodes = 1}, "000", NULL);
    restart_in_turn((struct cluster_options){.nodes = 1, .no_lending = true}, "000", NULL);
}

TEST(a_job_outlives_restarts_of_each_of_its_nodes)
{
    restart_in_turn((struct cluster_options){.nodes = 2}, "0101", NULL);
    restart_in_turn((struct cluster_options){.nodes = 5, .config = "[tuning]\nradix = 2\n"}, "012340", NULL);
}

TEST(joins_outlive_restarts)
{
    restart_in_turn((struct cluster_options){.nodes = 3}, "001122", "splits");
}

TEST(all_nodes_may_restart_at_once)
{
    cluster_start((struct cluster_options){.nodes = 3, .managed = true});
    struct job *job = job_start("0120", background_job, NULL);
    for (int round = 1; round <= restarts(8); round++) {
        background_job_await(job);
        for (int node = 0; node < cluster.size; node++) {
            kill(cluster.nodes[node].manager->daemon, SIGTERM);
            usleep((useconds_t)(round % 4 * round % 16) * 1000);
        }
        for (int node = 0; node < cluster.size; node++)
            EVENTUALLY(cluster.nodes[node].manager->starts > round);
    }
    background_job_stop(job);
    cluster_stop();
}

/* Rank 1 comes only when the test says so. */
static void come_late(struct rank *rank)
{
    const size_t count = 300000;
    uint32_t *data = buffer_new(count * sizeof(*data), false);
    rank->job->count++;
    if (rank->rank == 1)
        job_await(rank->job, rank->size + 1);
    if (!rank->group)
        CHECK_OK(colld_join(rank->job->name, rank->rank, rank->size, &rank->group));
    CHECK_OK(pattern_allreduce(rank->group, data, count, 1, true));
    buffer_free(data, false);
}

static void restart_while_waiting(struct job *(*start)(const char *, rank_main *, const void *))
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    struct job *job = start("01", come_late, NULL);
    job_await(job, job->size);
    for (int i = 0; i < 4; i++)
        node_restart(i % 2, SIGTERM);
    job->count++;
    job_finish(job);
    cluster_stop();
}

TEST(a_call_that_waits_for_a_rank_does_not_hold_a_restart_up)
{
    restart_while_waiting(job_start);
}

TEST(a_join_does_not_hold_a_restart_up)
{
    restart_while_waiting(job_start_unjoined);
}

static void wait_by_descriptor(struct rank *rank)
{
    struct pollfd descriptor = {.events = POLLIN};
    colld_request *request;
    CHECK_OK(colld_descriptor(rank->group, &descriptor.fd));
    rank->job->count++;
    if (rank->rank == 1)
        job_await(rank->job, rank->size + 1);
    CHECK_OK(colld_barrier(rank->group, &request));
    CHECK(poll(&descriptor, 1, TEST_TIMEOUT / MILLISECOND) == 1 && read(descriptor.fd, &(char){0}, 1) == 1);
    CHECK_OK(colld_wait(request, 0));
}

TEST(a_descriptor_still_signals_afterwards)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    struct job *job = job_start("01", wait_by_descriptor, NULL);
    job_await(job, job->size);
    node_restart(0, SIGTERM);
    job->count++;
    job_finish(job);
    cluster_stop();
}

TEST(the_next_daemon_may_have_other_settings)
{
    const struct cluster_options before = {
        .nodes = 2, .managed = true, .peer_timeout = "10s", .daemon_keys = "workers = 2"};
    cluster_start(before);
    struct job *jobs[] = {job_start("01", background_job, NULL), job_start("010", background_job, NULL),
                          job_start("00", background_job, NULL)};
    for (size_t i = 0; i < LENGTH(jobs); i++)
        background_job_await(jobs[i]);

    node_configure(0,
                   (struct cluster_options){.no_lending = true, .config = "[limits]\ngroups_per_user = 1\n"});
    node_restart(0, SIGTERM);
    node_configure(0, before);
    node_restart(0, SIGTERM);
    for (size_t i = 0; i < LENGTH(jobs); i++)
        background_job_stop(jobs[i]);
    cluster_stop();
}

struct ending {
    colld_status statuses[2];
    const char *words[2];
};

static void call_until_told(struct rank *rank)
{
    const struct ending *ending = rank->argument;
    colld_status status;
    while ((status = colld_barrier(rank->group, NULL)) == COLLD_OK)
        rank->job->count++;
    CHECK_FAILS(status, ending->statuses[rank->rank], "%s", ending->words[rank->rank]);
}

TEST(a_daemon_that_does_not_come_back_fails_its_jobs)
{
    static const struct ending ending = {{COLLD_ERR_NO_DAEMON, COLLD_ERR_RANK_LOST},
                                         {"has not answered for peer_timeout", "silent for peer_timeout"}};
    cluster_start((struct cluster_options){.nodes = 2, .managed = true, .peer_timeout = "2s"});
    struct job *job = job_start("01", call_until_told, &ending);
    job_await(job, 2);
    take_down(0);
    job_finish(job);
    cluster.nodes[0].manager->holds_back = false;
    cluster_stop();
}

TEST(a_daemon_that_is_back_without_the_group_fails_it_at_once)
{
    static const struct ending ending = {{COLLD_ERR_NO_DAEMON, COLLD_ERR_RANK_LOST},
                                         {"has gone", "no longer has the group"}};
    cluster_start((struct cluster_options){.nodes = 2, .managed = true, .peer_timeout = "20s"});
    struct job *job = job_start("01", call_until_told, &ending);
    job_await(job, 2);
    node_stop(0);
    node_start(0);
    job_finish(job);
    cluster_stop();
}

TEST(after_a_stop_its_own_ranks_do_not_wait)
{
    static const struct ending ending = {{COLLD_ERR_NO_DAEMON}, {"has gone"}};
    cluster_start(
        (struct cluster_options){.nodes = 1, .managed = true, .no_lending = true, .peer_timeout = "1h"});
    struct job *job = job_start("0", call_until_told, &ending);
    job_await(job, 2);
    node_stop(0);
    job_finish(job);
    cluster_stop();
}

TEST(saved_state_of_another_version_is_refused_by_name)
{
    static const struct ending ending = {{COLLD_ERR_NO_DAEMON}, {"has gone"}};
    cluster_start((struct cluster_options){.nodes = 1, .managed = true, .no_lending = true});
    struct job *job = job_start("0", call_until_told, &ending);
    job_await(job, 2);
    cluster.nodes[0].manager->saved_version = 99;
    node_restart(0, SIGTERM);
    job_finish(job);
    assert_true(node_logged(0, "has version 99 of the saved state"));
    cluster_stop();
}

static void hear_of_rank_0(struct rank *rank)
{
    rank->job->count++;
    if (rank->rank == 0)
        pause();
    CHECK(colld_barrier(rank->group, NULL) == COLLD_ERR_RANK_LOST && last_error_names(rank->job, 0));
}

TEST(a_rank_that_dies_meanwhile_is_named)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    struct job *job = job_start("010", hear_of_rank_0, NULL);
    struct manager *manager = cluster.nodes[0].manager;
    job_await(job, job->size);
    take_down(0);
    job_kill_rank(job, 0);
    manager->holds_back = false;
    job_finish(job);
    cluster_stop();
}

/* Rank 0 is killed, and rank 2 shrinks only when the test says so. */
static void shrink_with_a_late_rank(struct rank *rank)
{
    colld_group *survivors;
    rank->job->count++;
    if (rank->rank == 0)
        pause();
    CHECK(colld_barrier(rank->group, NULL) == COLLD_ERR_RANK_LOST);
    if (rank->rank == 2)
        job_await(rank->job, rank->size + 1);
    CHECK_OK(colld_shrink(rank->group, &survivors));
    CHECK(colld_size(survivors) == 2);
    CHECK_OK(colld_barrier(survivors, NULL));
    colld_leave(survivors);
}

TEST(a_shrink_waits_for_a_node_that_is_restarting)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    struct job *job = job_start("001", shrink_with_a_late_rank, NULL);
    job_await(job, job->size);
    job_kill_rank(job, 0);
    EVENTUALLY(node_waiting_ranks(0) == 1);
    take_down(1);
    job->count++;
    /* Several times as long as a survivor query takes to give up on a node. */
    usleep(700000);
    cluster.nodes[1].manager->holds_back = false;
    job_finish(job);
    cluster_stop();
}

/* Rank 0 has more groups than the store has room for a user's. */
static void fill_the_store(struct rank *rank)
{
    static colld_group *groups[GROUPS_TO_FILL];
    for (size_t i = 0; rank->rank == 0 && i < LENGTH(groups); i++) {
        char name[32];
        snprintf(name, sizeof(name), "filler%zu", i);
        CHECK_OK(colld_join(name, 0, 1, &groups[i]));
    }
    rank->job->count++;
    job_await(rank->job, rank->size + 1);
    CHECK_OK(colld_set_timeout(rank->group, 10000));
    if (rank->rank == 1)
        CHECK(colld_barrier(rank->group, NULL) == COLLD_ERR_RANK_LOST && last_error_names(rank->job, 0));
}

TEST(a_user_gets_half_of_the_store_and_a_rank_past_that_is_named)
{
    cluster_start((struct cluster_options){.nodes = 1, .managed = true});
    struct job *job = job_start("00", fill_the_store, NULL);
    job_await(job, job->size);
    assert_true(node_logged(0, "would not outlive a restart"));
    node_restart(0, SIGTERM);
    job->count++;
    job_finish(job);
    cluster_stop();
}

static void stop_once(void *context)
{
    struct job *job = context;
    if (job->count++ == 0)
        job_await(job, 2);
}

/* Rank 0 takes its result only when the test says so, and that is more than its window holds. */
static void take_a_last_bcast(struct rank *rank)
{
    const size_t count = 80 * KIB;
    uint32_t *data = buffer_new(count * sizeof(*data), false);
    pattern_fill(data, count, rank->rank, 1);
    if (rank->rank == 1)
        job_await(rank->job, 1);
    else
        colld_set_idle(stop_once, rank->job);
    CHECK_OK(colld_bcast(rank->group, data, count, COLLD_UINT32, 1, NULL));
    CHECK(pattern_is_of(data, count, 1, 1));
    buffer_free(data, false);
}

TEST(a_node_whose_ranks_have_left_may_restart_before_the_others_finish)
{
    cluster_start(
        (struct cluster_options){.nodes = 2, .managed = true, .config = "[rule all]\nsegment = 1M\n"});
    struct job *job = job_start("01", take_a_last_bcast, NULL);
    job_finish_rank(job, 1);
    node_restart(1, SIGTERM);
    EVENTUALLY(node_logged(0, "is unreachable"));
    job->count++;
    job_finish(job);
    cluster_stop();
}

static void linger_after_the_last_call(struct rank *rank)
{
    CHECK_OK(colld_barrier(rank->group, NULL));
    if (rank->rank == 0)
        job_await(rank->job, 1);
}

TEST(a_restart_does_not_wait_for_a_node_that_has_left_and_stopped)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    struct job *job = job_start("01", linger_after_the_last_call, NULL);
    job_finish_rank(job, 1);
    EVENTUALLY(node_is_idle(1));
    node_stop(1);
    node_restart(0, SIGTERM);
    job->count++;
    job_finish(job);
    cluster_stop();
}

TEST(sighup_reloads)
{
    cluster_start((struct cluster_options){.nodes = 1, .managed = true});
    kill(cluster.nodes[0].manager->daemon, SIGHUP);
    EVENTUALLY(node_logged(0, "reloaded") || node_logged(0, "stopping"));
    assert_false(node_logged(0, "stopping"));
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_job_on_one_node_outlives_restarts),
        CLUSTER_TEST(a_job_outlives_restarts_of_each_of_its_nodes),
        CLUSTER_TEST(joins_outlive_restarts),
        CLUSTER_TEST(all_nodes_may_restart_at_once),
        CLUSTER_TEST(a_call_that_waits_for_a_rank_does_not_hold_a_restart_up),
        CLUSTER_TEST(a_join_does_not_hold_a_restart_up),
        CLUSTER_TEST(a_descriptor_still_signals_afterwards),
        CLUSTER_TEST(the_next_daemon_may_have_other_settings),
        CLUSTER_TEST(a_daemon_that_does_not_come_back_fails_its_jobs),
        CLUSTER_TEST(a_daemon_that_is_back_without_the_group_fails_it_at_once),
        CLUSTER_TEST(after_a_stop_its_own_ranks_do_not_wait),
        CLUSTER_TEST(saved_state_of_another_version_is_refused_by_name),
        CLUSTER_TEST(a_rank_that_dies_meanwhile_is_named),
        CLUSTER_TEST(a_shrink_waits_for_a_node_that_is_restarting),
        CLUSTER_TEST(a_user_gets_half_of_the_store_and_a_rank_past_that_is_named),
        CLUSTER_TEST(a_node_whose_ranks_have_left_may_restart_before_the_others_finish),
        CLUSTER_TEST(a_restart_does_not_wait_for_a_node_that_has_left_and_stopped),
        CLUSTER_TEST(sighup_reloads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
