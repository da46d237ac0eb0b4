/* A lost rank or daemon fails its group by name, and harms nothing else. */
#include <signal.h>

#include "tests/harness/results.h"

static const struct loss_case loss_cases[] = {
    {.count = 2, .blocking = true},
    {.count = 2 * MIB, .blocking = true},
    {.count = 2 * MIB, .shared = true, .blocking = true},
    {.count = 2 * MIB, .shared = true},
    {.count = 1000},
};

static void kill_ranks(const char *layout)
{
    for (size_t i = 0; i < LENGTH(loss_cases); i++) {
        struct loss_case loss_case = loss_cases[i];
        loss_case.victim = (int)(i % strlen(layout));
        struct job *job = job_start(layout, check_until_loss, &loss_case);
        job_await(job, job->size);
        usleep(3000 * i);
        job_kill_rank(job, loss_case.victim);
        job_finish(job);
    }
}

TEST(a_killed_rank_is_named_to_every_survivor)
{
    for (int lending = 0; lending < 2; lending++) {
        cluster_start((struct cluster_options){.nodes = 5, .no_lending = !lending});
        struct job *bystander = job_start("0123", check_random_calls, &(int){300});
        kill_ranks("000");
        kill_ranks("0101");
        kill_ranks("01234");
        job_finish(bystander);
        cluster_stop();
    }
}

TEST(killed_jobs_leave_nothing_in_the_daemon)
{
    cluster_start((struct cluster_options){.nodes = 1});
    EVENTUALLY(node_is_idle(0));
    const size_t before = count_descriptors(cluster.nodes[0].pid);
    for (int i = 0; i < 4; i++)
        kill_ranks("00");
    EVENTUALLY(count_descriptors(cluster.nodes[0].pid) <= before);

    char maps[64];
    snprintf(maps, sizeof(maps), "/proc/%d/maps", cluster.nodes[0].pid);
    EVENTUALLY(!file_contains(maps, "memfd:colld"));
    cluster_stop();
}

static void kill_daemon(const char *layout, struct loss_case loss_case, bool politely)
{
    loss_case.with_its_daemon = true;
    struct job *job = job_start(layout, check_until_loss, &loss_case);
    const int node = job->nodes[loss_case.victim];
    job_await(job, job->size);
    (politely ? node_stop : node_kill)(node);
    job_finish(job);
    node_start(node);
}

TEST(a_killed_daemon_is_named_and_can_be_started_again)
{
    cluster_start((struct cluster_options){.nodes = 5});
    for (size_t i = 0; i < LENGTH(loss_cases); i++) {
        struct loss_case loss_case = loss_cases[i];
        kill_daemon("00", loss_case, i == 3);
        loss_case.victim = (int)i % 2;
        kill_daemon("0101", loss_case, i == 2);
        loss_case.victim = (int)i;
        kill_daemon("01234", loss_case, false);
    }
    job_finish(job_start("01234", check_random_calls, &(int){20}));
    cluster_stop();
}

/* A buffer this large has to be shared with the daemon first, which takes a request over the socket. */
static void call_with_a_new_buffer(struct rank *rank)
{
    CLEANUP(free) float *numbers = calloc(4 * MIB, sizeof(*numbers));
    colld_request *request;

    rank->job->count++;
    while (rank->job->count <= rank->size)
        usleep(1000);
    if (rank->rank == 0) {
        CHECK(colld_allreduce(rank->group, COLLD_IN_PLACE, numbers, 4 * MIB, COLLD_FLOAT32, COLLD_SUM,
                              &request) == COLLD_ERR_NO_DAEMON);
        CHECK(last_error_has("(colld, pid %d on %s)", *(const pid_t *)rank->argument, cluster.nodes[0].name));
    }
}

static bool has_mapped_memory_to_share(pid_t pid)
{
    char maps[64];
    snprintf(maps, sizeof(maps), "/proc/%d/maps", pid);
    return file_contains(maps, "memfd:colld-region");
}

TEST(a_daemon_that_dies_while_a_call_shares_its_buffers_is_named)
{
    cluster_start((struct cluster_options){.nodes = 2});
    const pid_t daemon = cluster.nodes[0].pid;
    struct job *job = job_start("01", call_with_a_new_buffer, &daemon);
    job_await(job, 2);
    kill(daemon, SIGSTOP);
    job->count++;
    EVENTUALLY(has_mapped_memory_to_share(job->pids[0]));
    node_kill(0);
    job_finish(job);
    node_start(0);
    cluster_stop();
}

/* Rank 0 never calls, so no data has passed between the nodes. */
static void wait_for_rank_0(struct rank *rank)
{
    rank->job->count++;
    if (rank->rank == 0)
        pause();
    CHECK(colld_barrier(rank->group, NULL) == COLLD_ERR_RANK_LOST && last_error_names(rank->job, 0));
    rank->job->count++;
}

TEST(a_frozen_daemon_is_noticed_by_its_silence)
{
    cluster_start((struct cluster_options){.nodes = 2, .peer_timeout = "3s"});
    struct job *job = job_start("01", wait_for_rank_0, NULL);
    job_await(job, 2);
    kill(cluster.nodes[0].pid, SIGSTOP);
    job_await(job, 3);
    kill(cluster.nodes[0].pid, SIGCONT);
    job_kill_rank(job, 0);
    job_finish(job);
    cluster_stop();
}

static void leave_a_child_behind(struct rank *rank)
{
    if (rank->rank == 0 && fork() == 0) {
        CHECK_FAILS(colld_barrier(rank->group, NULL), COLLD_ERR_ARGUMENT, "forked");
        colld_leave(rank->group);
        rank->job->count++;
        job_await(rank->job, 4);
        _exit(0);
    }
    CHECK_OK(colld_barrier(rank->group, NULL));
    wait_for_rank_0(rank);
}

TEST(a_forked_child_neither_acts_for_its_parent_nor_hides_its_death)
{
    cluster_start((struct cluster_options){.nodes = 1});
    struct job *job = job_start("00", leave_a_child_behind, NULL);
    job_await(job, 3);
    job_kill_rank(job, 0);
    job_finish(job);
    cluster_stop();
}

/* The root is done with a bcast long before the others. */
static void exit_at_once(struct rank *rank)
{
    const size_t count = *(const size_t *)rank->argument;
    uint32_t *data = buffer_new(count * sizeof(*data), false);
    pattern_fill(data, count, rank->rank, 1);
    CHECK_OK(colld_bcast(rank->group, data, count, COLLD_UINT32, 0, NULL));
    CHECK(rank->rank == 0 || pattern_is_summed(data, count, 1, 1));
    _exit(0);
}

TEST(a_rank_that_exits_after_its_last_call_fails_nobody)
{
    cluster_start((struct cluster_options){.nodes = 5});
    for (size_t count = 1; count < 4 * MIB; count *= 5) {
        job_finish(job_start("000", exit_at_once, &count));
        job_finish(job_start("012340", exit_at_once, &count));
    }
    cluster_stop();
}

static void time_out(struct rank *rank)
{
    if (rank->rank == 1) {
        job_await(rank->job, 1);
        colld_status status;
        while ((status = colld_barrier(rank->group, NULL)) == COLLD_OK)
            continue;
        CHECK(status == COLLD_ERR_TIMEOUT && last_error_names(rank->job, 0));
        return;
    }
    CHECK_OK(colld_set_timeout(rank->group, 50));
    CHECK_FAILS(colld_barrier(rank->group, NULL), COLLD_ERR_TIMEOUT, "timed out after 0.05 s");
    CHECK(rank->job->nodes[1] != 0 || last_error_names(rank->job, 1));
    rank->job->count++;
}

TEST(a_timeout_breaks_the_group)
{
    run_jobs("00 01", time_out, NULL);
}

/* Rank 1 calls as soon as rank 0 has finished computing, long before the timeout. */
static void poll_then_compute(struct rank *rank)
{
    colld_request *request;
    if (rank->rank == 1) {
        job_await(rank->job, 1);
        CHECK_OK(colld_barrier(rank->group, NULL));
        return;
    }
    CHECK_OK(colld_set_timeout(rank->group, 2000));
    CHECK_OK(colld_barrier(rank->group, &request));
    CHECK(colld_wait(request, 0) == COLLD_PENDING);
    usleep(2100000);
    CHECK(colld_wait(request, 0) == COLLD_PENDING);
    rank->job->count++;
    CHECK_OK(colld_wait(request, -1));
    CHECK_FAILS(colld_wait(request, -1), COLLD_ERR_ARGUMENT, "released");
}

TEST(time_spent_computing_does_not_count_towards_a_timeout)
{
    run_job("00", true, poll_then_compute, NULL);
}

static void share_memory_and_stay(struct rank *rank)
{
    uint32_t small, *large = rank->rank == 0 ? buffer_new(sizeof(*large), true) : &small;
    CHECK_OK(pattern_allreduce(rank->group, large, 1, 1, false));
    rank->job->count++;
    job_await(rank->job, 3);
}

TEST(a_dead_ranks_memory_is_let_go_while_its_group_remains)
{
    char maps[64];
    cluster_start((struct cluster_options){.nodes = 1});
    snprintf(maps, sizeof(maps), "/proc/%d/maps", cluster.nodes[0].pid);
    struct job *job = job_start("00", share_memory_and_stay, NULL);
    job_await(job, 2);
    assert_true(file_contains(maps, "colld-region"));
    job_kill_rank(job, 0);
    EVENTUALLY(!file_contains(maps, "colld-region"));
    job->count++;
    job_finish(job);
    cluster_stop();
}

/* Rank 0 leaves while the daemon is at work, and at once reuses its buffer. The others must get either an
 * error or the sum of what it had posted. */
static void leave_in_mid_call(struct rank *rank)
{
    const size_t count = 4 * MIB;
    uint32_t *data = buffer_new(count * sizeof(*data), true);
    colld_request *request;
    if (rank->rank != 0) {
        const colld_status status = pattern_allreduce(rank->group, data, count, 1, false);
        CHECK(status == COLLD_OK || (status == COLLD_ERR_RANK_LOST && last_error_names(rank->job, 0)));
        rank->job->count++;
        return;
    }

    pattern_fill(data, count, 0, 1);
    const uint32_t first = *data;
    CHECK_OK(colld_allreduce(rank->group, data, data, count, COLLD_UINT32, COLLD_SUM, &request));
    while (*(volatile uint32_t *)data == first)
        usleep(20);
    colld_leave(TAKE(rank->group));
    pattern_fill(data, count, 0, 2);

    const colld_status status = colld_wait(request, 0);
    CHECK(status == COLLD_OK || status == COLLD_ERR_ABORTED);
    job_await(rank->job, rank->size - 1);
    CHECK(pattern_is_summed(data, count, 1, 2));
}

TEST(a_buffer_is_its_ranks_own_again_once_it_has_left)
{
    cluster_start((struct cluster_options){.nodes = 2});
    for (int i = 0; i < 20; i++)
        job_finish(job_start(i % 2 ? "00" : "01", leave_in_mid_call, NULL));
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_killed_rank_is_named_to_every_survivor),
        CLUSTER_TEST(killed_jobs_leave_nothing_in_the_daemon),
        CLUSTER_TEST(a_killed_daemon_is_named_and_can_be_started_again),
        CLUSTER_TEST(a_daemon_that_dies_while_a_call_shares_its_buffers_is_named),
        CLUSTER_TEST(a_frozen_daemon_is_noticed_by_its_silence),
        CLUSTER_TEST(a_forked_child_neither_acts_for_its_parent_nor_hides_its_death),
        CLUSTER_TEST(a_rank_that_exits_after_its_last_call_fails_nobody),
        CLUSTER_TEST(a_timeout_breaks_the_group),
        CLUSTER_TEST(time_spent_computing_does_not_count_towards_a_timeout),
        CLUSTER_TEST(a_dead_ranks_memory_is_let_go_while_its_group_remains),
        CLUSTER_TEST(a_buffer_is_its_ranks_own_again_once_it_has_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
