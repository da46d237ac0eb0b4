/* Jobs go on after daemons under a service manager have crashed, or have had connections reset. */
#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/harness/background_job.h"
#include "tests/harness/sample.h"
#include "tests/process/poisoned_memcpy.h"

#define LARGE_COUNT (4 * MIB)

static void crash_under(struct job *job)
{
    for (uint64_t i = 0; i < number_from_environment("RESTARTS", 12); i++) {
        background_job_await(job);
        usleep((useconds_t)(i * 733 % 5000));
        node_restart((int)(i % (uint64_t)cluster.size), SIGKILL);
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

TEST(a_sum_in_place_goes_on_across_nodes)
{
    cluster_start((struct cluster_options){.nodes = 3, .managed = true});
    crash_under(job_start("012", sum_in_place, &(bool){true}));
    crash_under(job_start("0120", sum_in_place, &(bool){false}));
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

    for (uint32_t turn = 0; !background_job_is_over(rank); turn++) {
        colld_request *request;
        pattern_fill(data, count, rank->rank, turn);
        pattern_fill(data + count, count, rank->rank, turn);
        CHECK_OK(colld_alltoall(rank->group, COLLD_IN_PLACE, data, count, COLLD_UINT32, &request));
        CHECK_OK(colld_wait(request, -1));
        CHECK(pattern_is_of(data, count, 0, turn) && pattern_is_of(data + count, count, 1, turn));
    }
    buffer_free(data, true);
}

TEST(a_call_whose_inputs_are_gone_is_redone_from_the_log)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true, .no_lending = true});
    crash_under(job_start("00", swap_in_place, NULL));
    crash_under(job_start("01", swap_in_place, NULL));
    cluster_stop();
}

TEST(every_collective_and_split_outlives_crashes_of_each_node)
{
    cluster_start((struct cluster_options){.nodes = 3, .managed = true});
    crash_under(job_start("0120", background_job, NULL));
    crash_under(job_start("001122", background_job, "splits"));
    cluster_stop();
}

/* Every message has a new tag, and so needs a join. */
static void pass_messages_round(struct rank *rank)
{
    const int next = (rank->rank + 1) % rank->size, previous = (rank->rank + rank->size - 1) % rank->size;
    uint32_t out[3000], in[LENGTH(out)];

    for (uint32_t turn = 0; !background_job_is_over(rank); turn++) {
        colld_request *request;
        pattern_fill(out, LENGTH(out), rank->rank, turn);
        CHECK_OK(colld_send(rank->group, out, LENGTH(out), COLLD_UINT32, next, (int)turn, &request));
        CHECK_OK(colld_recv(rank->group, in, LENGTH(in), COLLD_UINT32, turn % 2 ? COLLD_ANY_RANK : previous,
                            (int)turn, NULL));
        CHECK_OK(colld_wait(request, -1));
        CHECK(pattern_is_of(in, LENGTH(in), previous, turn));
    }
}

TEST(messages_outlive_crashes)
{
    cluster_start((struct cluster_options){.nodes = 3, .managed = true});
    crash_under(job_start("012", pass_messages_round, NULL));
    cluster_stop();
}

/* The second crash comes while the first is still being recovered from. */
TEST(all_daemons_may_crash_at_once_and_again)
{
    cluster_start((struct cluster_options){.nodes = 3, .managed = true});
    struct job *job = job_start("0120", background_job, "splits");
    for (int round = 0; round < (int)number_from_environment("RESTARTS", 6); round++) {
        int starts[3];
        background_job_await(job);
        for (int node = 0; node < cluster.size; node++) {
            starts[node] = cluster.nodes[node].manager->starts;
            kill(cluster.nodes[node].manager->daemon, SIGKILL);
        }
        for (int node = 0; node < cluster.size; node++)
            EVENTUALLY(cluster.nodes[node].manager->starts > starts[node]);
        usleep((useconds_t)(round * 1733 % 8000));
        node_restart(round % cluster.size, SIGKILL);
    }
    background_job_stop(job);
    EVENTUALLY(node_logged(0, "groups resumed after the last daemon crashed"));
    cluster_stop();
}

TEST(a_job_outlives_resets_of_all_connections)
{
    cluster_start((struct cluster_options){.nodes = 3, .managed = true});
    struct job *job = job_start("0120", background_job, "splits");
    for (int i = 0; i < (int)number_from_environment("RESTARTS", 9); i++) {
        background_job_await(job);
        node_reset_connections(i % cluster.size);
    }
    background_job_stop(job);
    EVENTUALLY(node_logged(0, "groups resumed after a data link failed"));
    cluster_stop();
}

TEST(a_job_that_is_suspended_in_a_large_call_holds_no_other_up)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    struct job *suspended = job_start("01", sum_in_place, &(bool){false}),
               *other = job_start("01", background_job, NULL);
    for (int i = 0; i < 4; i++) {
        background_job_await(suspended);
        kill(suspended->pids[0], SIGSTOP);
        node_restart(i % 2, i < 2 ? SIGTERM : SIGKILL);
        background_job_await(other);
        kill(suspended->pids[0], SIGCONT);
    }
    background_job_stop(suspended);
    background_job_stop(other);
    EVENTUALLY(node_logged(0, "groups resumed after another node restarted"));
    assert_false(node_logged(0, "after a data link failed"));
    cluster_stop();
}

TEST(a_suspended_job_outlives_faults_that_go_on_for_longer_than_peer_timeout)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true, .peer_timeout = "2s"});
    struct job *suspended = job_start("01", background_job, NULL),
               *other = job_start("01", background_job, NULL);
    background_job_await(suspended);
    kill(suspended->pids[0], SIGSTOP);
    for (const int64_t end = clock_now() + 3 * SECOND; clock_now() < end;) {
        node_restart(0, SIGKILL);
        background_job_await(other);
    }
    kill(suspended->pids[0], SIGCONT);
    background_job_stop(suspended);
    background_job_stop(other);
    cluster_stop();
}

static void use_groups_after_a_crash(struct rank *rank)
{
    colld_group *groups[100];
    for (size_t i = 0; i < LENGTH(groups); i++) {
        CHECK_OK(colld_split(rank->group, 0, rank->rank, &groups[i]));
        CHECK_OK(colld_barrier(groups[i], NULL));
    }
    rank->job->count++;
    job_await(rank->job, rank->size + 1);
    for (size_t i = LENGTH(groups); i-- > 0;) {
        CHECK_OK(colld_barrier(groups[i], NULL));
        colld_leave(groups[i]);
    }
}

/* There are more than may begin to resume at once. */
TEST(a_hundred_idle_groups_outlive_a_crash)
{
    static const char *const layouts[] = {"01", "10", "00"};
    cluster_start((struct cluster_options){.nodes = 2, .managed = true, .no_lending = true});
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        struct job *job = job_start(layouts[i], use_groups_after_a_crash, NULL);
        job_await(job, 2);
        node_restart(0, SIGKILL);
        job->count++;
        job_finish(job);
    }
    cluster_stop();
}

static void exchange_blocks(struct rank *rank)
{
    const size_t count = 64 * KIB, total = count * (size_t)rank->size;
    uint32_t *in = buffer_new(total * sizeof(*in), true), *out = buffer_new(total * sizeof(*out), true);

    for (uint32_t turn = 0; !background_job_is_over(rank); turn++) {
        for (int peer = 0; peer < rank->size; peer++)
            pattern_fill(in + (size_t)peer * count, count, rank->rank, turn);
        CHECK_OK(colld_alltoall(rank->group, in, out, count, COLLD_UINT32, NULL));
        for (int peer = 0; peer < rank->size; peer++)
            CHECK(pattern_is_of(out + (size_t)peer * count, count, peer, turn));
    }
}

/* A node must not take a buffer back while a peer, which has not yet stopped, may read it. */
TEST(one_sided_transfers_are_right_across_resumes)
{
    cluster_start((struct cluster_options){
        .nodes = 3, .config = "[rule gets]\ncollective = alltoall\nalgorithm = get\nsegment = 64K\n"});
    struct job *job = job_start("012", exchange_blocks, NULL);
    for (int i = 0; i < 80; i++) {
        background_job_await(job);
        /* Without its main thread, node 1 is the last to stop. */
        assert_return_code(ptrace(PTRACE_SEIZE, node_daemon(1), 0, 0)
                               ?: ptrace(PTRACE_INTERRUPT, node_daemon(1), 0, 0),
                           errno);
        waitpid(node_daemon(1), NULL, __WALL);
        node_reset_one_connection(i % 2 * 2, i / 2);
        usleep(10000);
        ptrace(PTRACE_DETACH, node_daemon(1), 0, 0);
    }
    background_job_stop(job);
    assert_true(node_logged(0, "groups resumed after"));
    cluster_stop();
}

static void leave_or_abort_when_told(struct rank *rank)
{
    const bool aborts = *(const bool *)rank->argument;
    colld_group *other; /* which keeps the connection open */

    CHECK_OK(colld_split(rank->group, 0, 0, &other));
    rank->job->count++;
    job_await(rank->job, 3);
    if (rank->rank == 1) {
        const colld_status status = colld_barrier(rank->group, NULL);
        CHECK(status == (aborts ? COLLD_ERR_ABORTED : COLLD_ERR_RANK_LOST));
        CHECK(last_error_has(aborts ? "has given up" : "has left the group"));
    } else if (aborts) {
        CHECK_OK(colld_abort(rank->group, NULL));
    } else {
        colld_leave(TAKE(rank->group));
    }
    rank->job->count++;
    job_await(rank->job, 5);
    colld_leave(other);
}

/* Reads what waits on a stopped daemon's Unix sockets, as it might have done just before a crash. */
static void take_requests(pid_t daemon)
{
    CLEANUP(close) const int process = (int)syscall(SYS_pidfd_open, daemon, 0);
    char request[4096];

    for (int number = 0; number < 1024; number++) {
        CLEANUP(close) const int fd = (int)syscall(SYS_pidfd_getfd, process, number, 0);
        int domain = 0;
        getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof(domain)});
        while (domain == AF_UNIX && recv(fd, request, sizeof(request), MSG_DONTWAIT) > 0)
            continue;
    }
}

TEST(a_leave_or_an_abort_that_the_daemon_has_read_outlives_its_crash)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    for (int aborts = 0; aborts < 2; aborts++) {
        struct job *job = job_start("01", leave_or_abort_when_told, &(bool){aborts});
        job_await(job, 2);
        kill(node_daemon(0), SIGSTOP);
        job->count++;
        job_await(job, 4);
        take_requests(node_daemon(0));
        node_restart(0, SIGKILL);
        job_finish(job);
    }
    cluster_stop();
}

static void send_poison(struct rank *rank)
{
    char data[8 * KIB] = POISON;
    CHECK_OK(colld_barrier(rank->group, NULL));
    const colld_status status = colld_bcast(rank->group, data, sizeof(data), COLLD_BYTE, 0, NULL);
    CHECK_FAILS(status, COLLD_ERR_NO_DAEMON, "has crashed 3 times in call 2");
}

TEST(a_call_that_keeps_crashing_the_daemon_fails_only_its_own_group)
{
    setenv("LD_PRELOAD", POISONED_MEMCPY, true);
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    unsetenv("LD_PRELOAD");
    cluster.nodes[0].manager->expects_crashes = true;
    struct job *bystander = job_start("01", background_job, NULL);
    background_job_await(bystander);
    job_finish(job_start("01", send_poison, NULL));
    assert_int_equal(cluster.nodes[0].manager->starts, 4);
    background_job_stop(bystander);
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
        CLUSTER_TEST(a_sum_in_place_goes_on_across_nodes),
        CLUSTER_TEST(other_calls_and_joins_are_run_again),
        CLUSTER_TEST(a_call_whose_inputs_are_gone_is_redone_from_the_log),
        CLUSTER_TEST(every_collective_and_split_outlives_crashes_of_each_node),
        CLUSTER_TEST(messages_outlive_crashes),
        CLUSTER_TEST(all_daemons_may_crash_at_once_and_again),
        CLUSTER_TEST(a_job_outlives_resets_of_all_connections),
        CLUSTER_TEST(a_job_that_is_suspended_in_a_large_call_holds_no_other_up),
        CLUSTER_TEST(a_suspended_job_outlives_faults_that_go_on_for_longer_than_peer_timeout),
        CLUSTER_TEST(a_hundred_idle_groups_outlive_a_crash),
        CLUSTER_TEST(one_sided_transfers_are_right_across_resumes),
        CLUSTER_TEST(a_leave_or_an_abort_that_the_daemon_has_read_outlives_its_crash),
        CLUSTER_TEST(a_call_that_keeps_crashing_the_daemon_fails_only_its_own_group),
        CLUSTER_TEST(the_watchdog_is_not_fed_while_a_data_thread_is_stuck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
