/* When endpoints are opened and closed, and by which data threads. */
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>

#include "tests/harness/results.h"
#include "tests/harness/shell.h"

static size_t count_links(int node)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_PEERS);
    size_t links = 0;
    for (size_t i = 0; i < reply->peers->n_peers; i++)
        links += reply->peers->peers[i]->n_links;
    return links;
}

static uint32_t count_connected(int node)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_STATUS);
    assert_int_equal(reply->status->peers_unreachable, 0);
    return reply->status->peers_connected;
}

TEST(preconnect_opens_every_endpoint_before_any_job_and_keeps_it)
{
    const char *config = "preconnect = yes\nidle_timeout = 100ms\n[daemon]\nworkers = 2\n";
    cluster_start((struct cluster_options){.nodes = 3, .config = config, .unstarted = true});
    for (int node = 0; node < 3; node++)
        node_start(node);
    for (int node = 0; node < 3; node++)
        EVENTUALLY(count_links(node) == 8);

    job_finish(job_start("012", check_random_calls, &(int){20}));
    usleep(400000);
    for (int node = 0; node < 3; node++)
        assert_true(count_links(node) == 8 && count_connected(node) == 2);
    cluster_stop();
}

TEST(idle_endpoints_are_closed_and_made_again_when_needed)
{
    cluster_start((struct cluster_options){.nodes = 3, .config = "idle_timeout = 100ms\n"});
    EVENTUALLY(node_is_idle(0));
    const size_t descriptors = count_descriptors(cluster.nodes[0].pid);

    for (int job = 0; job < 2; job++) {
        job_finish(job_start("012", check_random_calls, &(int){20}));
        for (int node = 0; node < 3; node++)
            EVENTUALLY(count_links(node) == 0 && count_connected(node) == 0);
        EVENTUALLY(count_descriptors(cluster.nodes[0].pid) <= descriptors);
    }
    assert_false(node_logged(0, "unreachable") || node_logged(1, "unreachable"));
    cluster_stop();
}

static void pause_between_calls(struct rank *rank)
{
    CHECK_OK(colld_barrier(rank->group, NULL));
    rank->job->count++;
    job_await(rank->job, rank->size + 1);
    CHECK_OK(colld_barrier(rank->group, NULL));
}

TEST(an_idle_group_keeps_its_endpoints)
{
    cluster_start((struct cluster_options){.nodes = 2, .config = "idle_timeout = 100ms\n"});
    struct job *job = job_start("01", pause_between_calls, NULL);
    job_await(job, 2);
    usleep(500000);
    assert_true(count_links(0) == 1 && count_connected(0) == 1);
    job->count++;
    job_finish(job);
    cluster_stop();
}

/* Each pair of ranks joins repeatedly, after pauses that sweep across the moment when an idle link closes. */
static void come_back_as_links_close(struct rank *rank)
{
    uint32_t *data = buffer_new(100000 * sizeof(*data), true);

    for (uint32_t turn = 0; turn < 12; turn++) {
        CHECK_OK(colld_join(rank->job->name, rank->rank, rank->size, &rank->group));
        CHECK_OK(pattern_allreduce(rank->group, data, 100000, turn, true));
        colld_leave(TAKE(rank->group));
        usleep(190000 + 10000 * turn + 500 * rank->rank);
    }
}

TEST(a_job_that_starts_as_its_endpoints_close_is_unharmed)
{
    const char *const layouts[] = {"01", "02", "03", "12", "13", "23"};
    struct job *jobs[LENGTH(layouts)];

    cluster_start((struct cluster_options){.nodes = 4, .config = "idle_timeout = 100ms\n"});
    for (size_t i = 0; i < LENGTH(layouts); i++)
        jobs[i] = job_start_unjoined(layouts[i], come_back_as_links_close, NULL);
    for (size_t i = 0; i < LENGTH(layouts); i++)
        job_finish(jobs[i]);
    for (int node = 0; node < 4; node++)
        assert_false(node_logged(node, "unreachable") || node_logged(node, "warning"));
    cluster_stop();
}

TEST(groups_are_spread_over_the_data_threads_whatever_their_number_elsewhere)
{
    struct job *jobs[3];
    cluster_start((struct cluster_options){.nodes = 2, .node_configs = {"[daemon]\nworkers = 3\n", ""}});
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        jobs[i] = job_start("01", pause_between_calls, NULL);
        job_await(jobs[i], 2);
    }

    EVENTUALLY(count_links(0) == 3);
    CLEANUP(message_free) Pb__Reply *reply = node_ask(0, PB__REQUEST__KIND_PEERS);
    for (uint32_t worker = 0; worker < 3; worker++) {
        const Pb__LinkInfo *link = reply->peers->peers[0]->links[worker];
        assert_true(link->worker == worker && link->peer_worker == 0);
        assert_string_equal(link->transports, "tcp/lo");
        jobs[worker]->count++;
        job_finish(jobs[worker]);
    }
    cluster_stop();
}

static void use_many_groups(struct rank *rank)
{
    colld_group *groups[4];
    colld_request *requests[LENGTH(groups)];
    uint32_t *data = buffer_new(LENGTH(groups) * 50000 * sizeof(*data), true);

    for (size_t i = 0; i < LENGTH(groups); i++)
        CHECK_OK(colld_split(rank->group, 0, rank->rank, &groups[i]));
    for (uint32_t round = 0; round < 20; round++) {
        for (uint32_t i = 0; i < LENGTH(groups); i++) {
            uint32_t *own = data + i * (size_t)50000;
            pattern_fill(own, 50000, rank->rank, round + i);
            CHECK_OK(colld_allreduce(groups[i], own, own, 50000, COLLD_UINT32, COLLD_SUM, &requests[i]));
        }
        for (uint32_t i = 0; i < LENGTH(groups); i++) {
            CHECK_OK(colld_wait(requests[i], -1));
            CHECK(pattern_is_summed(data + i * (size_t)50000, 50000, rank->size, round + i));
        }
    }
    for (size_t i = 0; i < LENGTH(groups); i++)
        colld_leave(groups[i]);
}

TEST(one_process_can_have_groups_on_every_data_thread)
{
    run_job_with("010", (struct cluster_options){.config = "[daemon]\nworkers = 3\n"}, use_many_groups, NULL);
}

/* The second group is on the second thread. Its shared segment takes the last descriptor, and its doorbell
 * finds none. */
static void run_out_of_descriptors_once(struct rank *rank)
{
    int fds[64], count = 0;
    colld_group *second = NULL;

    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LENGTH(fds), LENGTH(fds)}) == 0);
    while ((fds[count] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0)
        count++;
    CHECK(count > 0);
    close(fds[--count]);
    CHECK_FAILS(colld_join("second", 0, 1, &second), COLLD_ERR_LIMIT, "too many open files");
    while (count)
        close(fds[--count]);

    colld_group *more[3];
    for (size_t i = 0; i < LENGTH(more); i++)
        CHECK_OK(colld_split(rank->group, 0, 0, &more[i]));
    for (size_t i = 0; i < LENGTH(more); i++)
        colld_leave(more[i]);
}

TEST(a_process_that_once_had_no_room_for_a_doorbell_can_join_later)
{
    run_job_with("0", (struct cluster_options){.config = "[daemon]\nworkers = 2\n"},
                 run_out_of_descriptors_once, NULL);
}

TEST(a_rank_or_daemon_that_dies_fails_the_groups_of_every_data_thread)
{
    const struct loss_case loss_case = {100000, .shared = true, .victim = 1, .with_its_daemon = true};
    struct job *jobs[3];

    cluster_start((struct cluster_options){.nodes = 2, .config = "[daemon]\nworkers = 3\n"});
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        jobs[i] = job_start("01", check_until_loss, &loss_case);
        job_await(jobs[i], 2);
    }
    node_kill(1);
    for (size_t i = 0; i < LENGTH(jobs); i++)
        job_finish(jobs[i]);
    cluster_stop();
}

TEST(a_data_thread_is_pinned_where_the_file_says)
{
    const int cpu = sched_getcpu();
    char config[64], command[256];
    snprintf(config, sizeof(config), "[daemon]\npin = %d\n", cpu);
    cluster_start((struct cluster_options){.nodes = 1, .config = config});

    snprintf(command, sizeof(command),
             "grep -l colld-data0 /proc/%d/task/*/status | xargs grep -qx 'Cpus_allowed_list:.%d'",
             cluster.nodes[0].pid, cpu);
    run_shell(command);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(preconnect_opens_every_endpoint_before_any_job_and_keeps_it),
        CLUSTER_TEST(idle_endpoints_are_closed_and_made_again_when_needed),
        CLUSTER_TEST(an_idle_group_keeps_its_endpoints),
        CLUSTER_TEST(a_job_that_starts_as_its_endpoints_close_is_unharmed),
        CLUSTER_TEST(groups_are_spread_over_the_data_threads_whatever_their_number_elsewhere),
        CLUSTER_TEST(one_process_can_have_groups_on_every_data_thread),
        CLUSTER_TEST(a_process_that_once_had_no_room_for_a_doorbell_can_join_later),
        CLUSTER_TEST(a_rank_or_daemon_that_dies_fails_the_groups_of_every_data_thread),
        CLUSTER_TEST(a_data_thread_is_pinned_where_the_file_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
