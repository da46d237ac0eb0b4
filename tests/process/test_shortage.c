/* A daemon of a cluster that runs out of descriptors or memory fails what it cannot serve, and serves on. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "daemon/join/join_table.h"
#include "tests/harness/results.h"

#define LARGE_COUNT MIB

static rlim_t in_use(pid_t pid, int resource)
{
    char path[32], pages[32] = "";
    if (resource == RLIMIT_NOFILE)
        return count_descriptors(pid);

    snprintf(path, sizeof(path), "/proc/%d/statm", pid);
    CLEANUP(close) const int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_true(read(fd, pages, sizeof(pages) - 1) > 0);
    return strtoull(pages, NULL, 10) * (rlim_t)getpagesize();
}

/* RLIM_INFINITY for all that it may have. */
static void set_limit(int node, int resource, rlim_t limit)
{
    struct rlimit limits;
    assert_return_code(prlimit(cluster.nodes[node].pid, resource, NULL, &limits), errno);
    limits.rlim_cur = MIN(limit, limits.rlim_max);
    assert_return_code(prlimit(cluster.nodes[node].pid, resource, &limits, NULL), errno);
}

/* Counts its calls until the test sets the first note. */
static void carry_on(struct rank *rank)
{
    uint32_t *data = buffer_new(KIB, true);
    for (uint32_t stop = 0, turn = 0; !stop; turn++) {
        CHECK_OK(pattern_allreduce(rank->group, data, 200, turn, false));
        stop = (uint32_t)((volatile uint64_t *)rank->job->notes)[0];
        CHECK_OK(colld_bcast(rank->group, &stop, 1, COLLD_UINT32, 0, NULL));
        rank->job->count++;
        usleep(2000);
    }
}

static void stop_carrying_on(struct job *job)
{
    job_await(job, job->count + 2 * job->size);
    job->notes[0] = 1;
    job_finish(job);
}

/* A new client, a join, links to the third node, and large calls without a region and with. Any of them may
 * fail, but none may hang or give a wrong result. */
static void ask_for_much(struct rank *rank)
{
    setenv("COLLD_TIMEOUT", "300ms", 1);
    colld_status status = colld_join(rank->job->name, rank->rank, rank->size, &rank->group);
    for (int shared = 0; shared < 2 && status == COLLD_OK; shared++) {
        uint32_t *data = buffer_new(LARGE_COUNT * sizeof(*data), shared);
        status = pattern_allreduce(rank->group, data, LARGE_COUNT, 1, !shared);
        buffer_free(data, shared);
    }
    if (status != COLLD_OK)
        fprintf(stderr, "rank %d: %s\n", rank->rank, colld_last_error());
}

static void run_short(int resource, rlim_t spare, const char *layout)
{
    cluster_start((struct cluster_options){.nodes = 3});
    struct job *running = job_start("01", carry_on, NULL);
    job_await(running, 2);

    set_limit(0, resource, in_use(cluster.nodes[0].pid, resource) + spare);
    job_finish(job_start_unjoined(layout, ask_for_much, NULL));
    job_await(running, running->count + 2 * running->size);

    set_limit(0, resource, RLIM_INFINITY);
    job_finish(job_start("012", check_random_calls, &(int){3}));
    stop_carrying_on(running);
    cluster_stop();
}

/* Each round leaves more of the resource free, up to `most`, so that the daemon runs out at a different
 * step. */
static void run_ever_less_short(int resource, rlim_t most)
{
    const uint64_t rounds = number_from_environment("ROUNDS_SHORT", 8);
    for (uint64_t round = 0; round < rounds; round++)
        run_short(resource, most * round * round / (rounds * rounds), round % 2 ? "02" : "20");
}

TEST(a_daemon_that_is_out_of_descriptors_serves_its_running_jobs_and_recovers)
{
    run_ever_less_short(RLIMIT_NOFILE, 160);
}

TEST(a_daemon_that_is_out_of_address_space_serves_its_running_jobs_and_recovers)
{
    run_ever_less_short(RLIMIT_AS, 96 * MIB);
}

static void hear_of_no_memory(struct rank *rank)
{
    const colld_status joined = colld_join(rank->job->name, rank->rank, rank->size, &rank->group);
    CHECK_FAILS(joined ?: colld_barrier(rank->group, NULL), COLLD_ERR_SYSTEM,
                "the daemon on %s cannot set the group up: Cannot allocate memory", cluster.nodes[0].name);
}

TEST(a_group_that_there_is_no_memory_for_hears_which_node_is_short)
{
    cluster_start((struct cluster_options){.nodes = 2});
    struct job *running = job_start("01", carry_on, NULL);
    job_await(running, 2);
    set_limit(0, RLIMIT_AS, 0);
    job_finish(job_start_unjoined("01", hear_of_no_memory, NULL));
    stop_carrying_on(running);
    set_limit(0, RLIMIT_AS, RLIM_INFINITY);
    cluster_stop();
}

/* Returns the path of the file whose existence makes the daemon's allocations fail. */
static const char *start_with_fail_alloc(int node)
{
    static char flag[128];
    snprintf(flag, sizeof(flag), "%s/fail_alloc", cluster.directory);
    setenv("FAIL_ALLOC", flag, 1);
    setenv("LD_PRELOAD", FAIL_ALLOC, 1);
    node_start(node);
    unsetenv("LD_PRELOAD");
    return flag;
}

static void hear_that_the_coordinator_is_short(struct rank *rank)
{
    CHECK_FAILS(colld_join_within(rank->job->name, 0, 1000000, 5000, &rank->group), COLLD_ERR_SYSTEM,
                "the daemon on %s cannot set the group up: Cannot allocate memory", cluster.nodes[0].name);
}

TEST(a_coordinator_that_cannot_keep_an_offer_refuses_it_at_once)
{
    char bytes[16];
    snprintf(bytes, sizeof(bytes), "%zu", sizeof(struct join_table));
    setenv("FAIL_ALLOC_BYTES", bytes, 1);
    cluster_start((struct cluster_options){.nodes = 1, .unstarted = true});
    const char *flag = start_with_fail_alloc(0);
    unsetenv("FAIL_ALLOC_BYTES");

    set_limit(0, RLIMIT_AS, 0);
    job_finish(job_start_unjoined("0", hear_that_the_coordinator_is_short, NULL));
    set_limit(0, RLIMIT_AS, RLIM_INFINITY);

    close(open(flag, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    job_finish(job_start_unjoined("0", hear_that_the_coordinator_is_short, NULL));
    cluster_stop();
}

/* A connection that was left waiting would keep the port readable, and UCX's thread would spin. */
TEST(a_daemon_that_is_out_of_descriptors_hangs_up_on_callers_and_says_so)
{
    const int limit = 32;
    struct pollfd callers[40];
    struct sockaddr_in address;
    cluster_start((struct cluster_options){.nodes = 2});
    getsockname(cluster.nodes[0].port_holder, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    set_limit(0, RLIMIT_NOFILE, limit);

    for (struct pollfd *caller = callers; caller < callers + LENGTH(callers); caller++) {
        *caller = (struct pollfd){socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), POLLRDHUP, 0};
        assert_true(connect(caller->fd, (struct sockaddr *)&address, sizeof(address)) == 0 ||
                    errno == ECONNRESET);
    }
    EVENTUALLY(poll(callers, LENGTH(callers), 0) >= (int)LENGTH(callers) - limit);
    EVENTUALLY(node_logged(0, "cannot take a peer's connection: Too many open files"));

    for (size_t i = 0; i < LENGTH(callers); i++)
        close(callers[i].fd);
    set_limit(0, RLIMIT_NOFILE, RLIM_INFINITY);
    job_finish(job_start("01", check_random_calls, &(int){3}));
    cluster_stop();
}

/* A hard limit, from the daemon's start. Returns false if that has failed, with the limit named. */
static bool start_with_descriptors(int node, rlim_t limit)
{
    const pid_t pid = child_fork();
    if (pid == 0) {
        const struct test_node *own = &cluster.nodes[node];
        dup2(open(own->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDERR_FILENO);
        close_range(STDERR_FILENO + 1, UINT_MAX, 0);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit});
        execl(COLLD, COLLD, "--config", own->config, "--socket", own->socket, "--name", own->name, NULL);
        _exit(127);
    }

    siginfo_t ended = {0};
    EVENTUALLY(waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 || ended.si_pid ||
               (access(cluster.nodes[node].log, F_OK) == 0 && node_logged(node, "serving at")));
    if (!ended.si_pid) {
        cluster.nodes[node].pid = pid;
        return true;
    }
    assert_int_equal(child_wait(pid), W_EXITCODE(1, 0));
    assert_true(node_logged(node, "ulimit -n"));
    return false;
}

static bool start_pair_with_descriptors(rlim_t limit)
{
    cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
    return start_with_descriptors(0, limit) && start_with_descriptors(1, limit);
}

TEST(a_job_across_nodes_runs_under_a_limit_of_128_descriptors)
{
    assert_true(start_pair_with_descriptors(128));
    job_finish(job_start("01", check_random_calls, &(int){3}));
    cluster_stop();
}

static void work_or_hear_of_the_limit(struct rank *rank)
{
    uint32_t *data = buffer_new(LARGE_COUNT * sizeof(*data), true);
    setenv("COLLD_TIMEOUT", "2s", 1);
    const colld_status status = colld_join(rank->job->name, rank->rank, rank->size, &rank->group)
                                    ?: pattern_allreduce(rank->group, data, LARGE_COUNT, 1, false);
    rank->job->count += status == COLLD_OK ? 1 : last_error_has("ulimit -n") ? 10 : 0;
}

TEST(under_any_limit_on_descriptors_a_job_runs_or_hears_of_the_limit)
{
    bool ran = false;
    for (rlim_t limit = 8; !ran; limit += 3) {
        if (start_pair_with_descriptors(limit)) {
            struct job *job = job_start_unjoined("01", work_or_hear_of_the_limit, NULL);
            EVENTUALLY(job->count);
            job_finish_rank(job, 0);
            job_finish_rank(job, 1);
            ran = job->count == 2;
            assert_true(ran || job->count >= 10);
            job_finish(job);
        }
        for (int node = 0; node < 2; node++)
            if (cluster.nodes[node].pid)
                node_stop(node);
        cluster_stop();
    }
}

/* Joins that many groups of its own, or all that it can, and keeps them until it is killed. */
static void hold_groups(struct rank *rank)
{
    const int wanted = *(const int *)rank->argument;
    colld_status status = COLLD_OK;
    for (int held = 0; held < wanted && status == COLLD_OK; held++) {
        char name[32];
        snprintf(name, sizeof(name), "held%d", held);
        status = colld_join(name, 0, 1, &rank->group);
    }
    CHECK(wanted == INT_MAX ? last_error_has("ulimit -n") : status == COLLD_OK);
    rank->job->count++;
    pause();
}

TEST(local_groups_that_nearly_fill_the_descriptors_leave_room_for_a_job_across_nodes)
{
    assert_true(start_pair_with_descriptors(1024));
    struct job *holding = job_start_unjoined("0", hold_groups, &(int){930});
    job_await(holding, 1);
    job_finish(job_start("01", check_random_calls, &(int){3}));
    job_kill_rank(holding, 0);
    job_finish(holding);
    cluster_stop();
}

static void join_then_call_when_told(struct rank *rank)
{
    rank->job->count++;
    job_await(rank->job, rank->size + 1);
    CHECK_OK(colld_barrier(rank->group, NULL));
}

/* Its daemons dial their data workers only at its first call. */
TEST(a_job_that_has_joined_gets_its_links_though_others_have_taken_all_the_descriptors_they_may)
{
    assert_true(start_pair_with_descriptors(256));
    struct job *job = job_start("01", join_then_call_when_told, NULL);
    job_await(job, 2);
    struct job *holding = job_start_unjoined("0", hold_groups, &(int){INT_MAX});
    job_await(holding, 1);
    job->count++;
    job_finish(job);
    job_kill_rank(holding, 0);
    job_finish(holding);
    cluster_stop();
}

#define LINK_HAS_FAILED "is unreachable: this node is out of memory"

static void call_after_the_link_has_failed(struct rank *rank)
{
    CHECK_OK(colld_barrier(rank->group, NULL));
    rank->job->count++;
    EVENTUALLY(node_logged(0, LINK_HAS_FAILED));
    unlink(rank->argument);
    CHECK_OK(colld_barrier(rank->group, NULL));
}

static void call_until_out_of_memory(struct rank *rank)
{
    CHECK_OK(colld_barrier(rank->group, NULL));
    rank->job->count++;
    while (colld_barrier(rank->group, NULL) == COLLD_OK)
        continue;
    CHECK(last_error_has("out of memory") || last_error_has("was lost"));
}

/* The packets that fail are first heartbeats, which costs no job, and then agreement messages. */
TEST(a_packet_that_there_is_no_memory_to_keep_fails_its_link)
{
    cluster_start((struct cluster_options){.nodes = 2, .unstarted = true, .peer_timeout = "8s"});
    const char *flag = start_with_fail_alloc(0);
    node_start(1);

    for (int turn = 0; turn < 2; turn++) {
        struct job *job =
            job_start("01", turn ? call_until_out_of_memory : call_after_the_link_has_failed, flag);
        job_await(job, 2);
        close(open(flag, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
        job_finish(job);

        unlink(flag);
        job_finish(job_start("01", check_random_calls, &(int){3}));
    }
    cluster_stop();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest descriptors[] = {
        CLUSTER_TEST(a_daemon_that_is_out_of_descriptors_hangs_up_on_callers_and_says_so),
        CLUSTER_TEST(a_daemon_that_is_out_of_descriptors_serves_its_running_jobs_and_recovers),
        CLUSTER_TEST(a_job_across_nodes_runs_under_a_limit_of_128_descriptors),
        CLUSTER_TEST(under_any_limit_on_descriptors_a_job_runs_or_hears_of_the_limit),
        CLUSTER_TEST(local_groups_that_nearly_fill_the_descriptors_leave_room_for_a_job_across_nodes),
        CLUSTER_TEST(
            a_job_that_has_joined_gets_its_links_though_others_have_taken_all_the_descriptors_they_may),
    };
    const struct CMUnitTest memory[] = {
        CLUSTER_TEST(a_group_that_there_is_no_memory_for_hears_which_node_is_short),
        CLUSTER_TEST(a_coordinator_that_cannot_keep_an_offer_refuses_it_at_once),
        CLUSTER_TEST(a_packet_that_there_is_no_memory_to_keep_fails_its_link),
        CLUSTER_TEST(a_daemon_that_is_out_of_address_space_serves_its_running_jobs_and_recovers),
    };
    if (argc > 1 && strcmp(argv[1], "memory") == 0)
        return cmocka_run_group_tests(memory, NULL, NULL);
    return cmocka_run_group_tests(descriptors, NULL, NULL);
}
