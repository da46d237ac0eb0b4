/* Under any limit that ulimit can set, a rank or a daemon gives the right result or an error that names the
 * limit, and is never ended by a signal. With "unsanitized", the limits that a sanitizer cannot run under.
 * A further argument is a pattern for the tests' names. $SWEEP_STEPS makes the sweeps of memory finer. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <sysexits.h>

#include "tests/harness/job.h"

#define LARGE_BYTES (3 * MIB)
#define LARGE_SEGMENTS "[rule large]\nsize = 64M-\nsegment = 16M\ndepth = 4\n"
#define EXIT_LOADER 127

struct limit {
    int resource;
    const char *name;
    rlim_t value;
};

#define LIMIT(resource, option, value) ((struct limit){RLIMIT_##resource, "(ulimit -" option ")", (value)})

enum result {
    FAILED, /* with an error that does not name the limit */
    NAMED,
    WORKED,
};

/* If both were not seen, a sweep has missed the point at which its limit begins to matter. */
static void assert_saw_both(unsigned results)
{
    assert_int_equal(results, 1U << NAMED | 1U << WORKED);
}

static void impose(struct limit limit)
{
    CHECK(setrlimit(limit.resource, &(struct rlimit){limit.value, limit.value}) == 0);
}

static rlim_t hard_limit(int resource)
{
    struct rlimit limit;
    assert_return_code(getrlimit(resource, &limit), errno);
    return limit.rlim_max;
}

/* Blocking and not, on the heap and in colld_alloc's memory, small and then large. */
static colld_status make_calls(colld_group *group)
{
    static uint32_t heap[LARGE_BYTES / sizeof(uint32_t)];
    colld_status status = COLLD_OK;

    for (uint32_t turn = 0; turn < 8 && status == COLLD_OK; turn++) {
        const size_t bytes = turn & 4 ? LARGE_BYTES : 4 * KIB;
        uint32_t *data = turn & 2 ? colld_alloc(bytes) : heap;
        status = data ? pattern_allreduce(group, data, bytes / sizeof(*data), turn, !(turn & 1))
                      : COLLD_ERR_SYSTEM;
        colld_free(data == heap ? NULL : data);
    }
    return status;
}

static void try_calls(struct rank *rank)
{
    const struct limit *limit = rank->argument;
    int fd;
    const colld_status status = colld_join(rank->job->name, rank->rank, rank->size, &rank->group)
                                    ?: make_calls(rank->group) ?: colld_descriptor(rank->group, &fd);
    rank->job->notes[rank->rank] = !status ? WORKED : last_error_has("%s", limit->name) ? NAMED : FAILED;
    if (status && limit->resource != RLIMIT_FSIZE)
        fprintf(stderr, "  rank %d: %s\n", rank->rank, colld_last_error());
    /* The leak checker would need descriptors. */
    colld_leave(rank->group);
    _exit(0);
}

/* One rank at least must name the limit. The others may only hear that it has failed. */
static enum result run_calls(const char *layout, rank_main *main, const struct limit *limit)
{
    struct job *job = job_start_unjoined(layout, main, limit);
    unsigned results = 0;
    for (int rank = 0; rank < job->size; rank++) {
        job_finish_rank(job, rank);
        results |= 1U << job->notes[rank];
    }
    job_finish(job);
    assert_true(results == 1U << WORKED || results & 1U << NAMED);
    return results == 1U << WORKED ? WORKED : NAMED;
}

static rlim_t bytes_in_use(pid_t pid, int resource)
{
    char path[32], text[160] = "", *field = text;
    snprintf(path, sizeof(path), "/proc/%d/statm", pid);
    CLEANUP(close) const int fd = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(read(fd, text, sizeof(text) - 1) > 0);
    rlim_t pages = 0;
    for (int fields = resource == RLIMIT_AS ? 1 : 6; fields > 0; fields--)
        pages = strtoul(field, &field, 10);
    return pages * (rlim_t)getpagesize();
}

/* A limit on memory or descriptors counts from what the rank has already. */
static void try_calls_under_limit(struct rank *rank)
{
    struct limit limit = *(const struct limit *)rank->argument;
    if (limit.resource == RLIMIT_AS || limit.resource == RLIMIT_DATA)
        limit.value += bytes_in_use(getpid(), limit.resource);
    if (limit.resource == RLIMIT_NOFILE) {
        close_range(STDERR_FILENO + 1, ~0U, 0);
        limit.value += STDERR_FILENO + 1;
    }
    impose(limit);
    try_calls(rank);
}

static enum result limit_ranks(struct limit limit)
{
    fprintf(stderr, "ranks with %ju %s\n", (uintmax_t)limit.value, limit.name);
    return MIN(run_calls("00", try_calls_under_limit, &limit),
               run_calls("01", try_calls_under_limit, &limit));
}

TEST(a_rank_works_within_its_limit_on_open_files_or_names_it)
{
    unsigned results = 0;
    cluster_start((struct cluster_options){.nodes = 2});
    for (rlim_t files = 0; files <= 6; files++)
        results |= 1U << limit_ranks(LIMIT(NOFILE, "n", files));
    assert_saw_both(results);
    cluster_stop();
}

TEST(a_rank_works_within_its_limit_on_file_size_or_names_it)
{
    cluster_start((struct cluster_options){.nodes = 2});
    for (rlim_t bytes = 0; bytes < LARGE_BYTES; bytes = 8 * bytes + 512)
        assert_int_equal(limit_ranks(LIMIT(FSIZE, "f", bytes)), NAMED);
    assert_int_equal(limit_ranks(LIMIT(FSIZE, "f", LARGE_BYTES)), WORKED);
    cluster_stop();
}

static void allocate_under_small_file_size(struct rank *rank)
{
    uint32_t *blocks[100];
    impose(LIMIT(FSIZE, "f", 100 * KIB));
    for (size_t i = 0; i < LENGTH(blocks); i++) {
        blocks[i] = buffer_new(4 * KIB, true);
        CHECK_OK(pattern_allreduce(rank->group, blocks[i], KIB, 1, false));
    }
    CHECK(!colld_alloc(200 * KIB) && last_error_has("the limit on file size (ulimit -f) is 100 KiB"));

    sigset_t blocked;
    CHECK(signal(SIGXFSZ, SIG_DFL) == SIG_DFL);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGXFSZ));
}

TEST(a_rank_takes_smaller_regions_and_leaves_its_signals_alone)
{
    signal(SIGXFSZ, SIG_DFL);
    run_job("00", true, allocate_under_small_file_size, NULL);
}

TEST(a_rank_works_within_its_limits_on_memory_or_names_them)
{
    unsigned results = 0;
    cluster_start((struct cluster_options){.nodes = 2});
    for (rlim_t spare = 0; spare < 8 * MIB; spare += 768 * KIB)
        results |= 1U << limit_ranks(LIMIT(AS, "v", spare));
    assert_saw_both(results);
    for (rlim_t spare = 0; spare <= MIB; spare += 512 * KIB)
        limit_ranks(LIMIT(DATA, "d", spare));
    assert_int_equal(limit_ranks(LIMIT(NPROC, "u", 0)), WORKED);
    cluster_stop();
}

/* A child whose output goes to a pipe, which no limit on file size cuts short. */
struct process {
    pid_t pid;
    int output;
    char text[16 * KIB];
};

/* Not the uid of any other process, since RLIMIT_NPROC counts all of a user's. */
static uid_t lone_user(void)
{
    return 1000000 + (uid_t)getpid();
}

/* `file`, unless it is -1, takes the place of the pipe as descriptor `redirected`. */
static void process_start(struct process *process, struct limit limit, const char *const argv[], int file,
                          int redirected)
{
    const uid_t user = lone_user();
    int ends[2];
    assert_return_code(pipe2(ends, O_CLOEXEC | O_NONBLOCK), errno);
    fprintf(stderr, "%s with %ju %s\n", basename(argv[0]), (uintmax_t)limit.value, limit.name);
    *process = (struct process){.pid = child_fork(), .output = ends[0]};
    if (process->pid) {
        close(ends[1]);
        return;
    }

    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    if (file >= 0)
        dup2(file, redirected);
    close_range(STDERR_FILENO + 1, ~0U, 0);
    signal(SIGXFSZ, SIG_DFL);
    if (limit.resource == RLIMIT_NPROC) {
        CHECK(setgroups(0, NULL) == 0 && setgid(user) == 0 && setuid(user) == 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    impose(limit);
    execv(argv[0], (char *const *)argv);
    _exit(EXIT_LOADER);
}

/* Returns its exit status. */
static int process_finish(struct process *process)
{
    const int status = child_wait(process->pid);
    UNUSED const ssize_t got = read(process->output, process->text, sizeof(process->text) - 1);
    close(process->output);
    if (status != 0)
        fputs(process->text, stderr);
    if (!WIFEXITED(status))
        fail_msg("it was ended by signal %d", WTERMSIG(status));
    /* collctl run reports its children. It ends the ranks itself, by SIGTERM, if it cannot start them all. */
    const char *report = strstr(process->text, "killed by signal");
    assert_true(!report || strtol(report + strlen("killed by signal"), NULL, 10) == SIGTERM);
    return WEXITSTATUS(status);
}

static bool process_has_ended(const struct process *process)
{
    siginfo_t ended = {0};
    waitid(P_PID, (id_t)process->pid, &ended, WEXITED | WNOHANG | WNOWAIT);
    return ended.si_pid;
}

static bool answers(int node)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_STATUS);
    return reply;
}

/* Starts node 0 under the limit, and says whether it serves. */
static bool start_daemon(struct process *daemon, struct limit limit, int log)
{
    const struct test_node *node = &cluster.nodes[0];
    if (limit.resource == RLIMIT_NPROC) {
        char key[128];
        snprintf(key, sizeof(key), "%s/key0", cluster.directory);
        assert_return_code(chown(cluster.directory, lone_user(), -1), errno);
        assert_true(chown(node->config, lone_user(), -1) == 0);
        assert_true(cluster.size == 1 || chown(key, lone_user(), -1) == 0);
    }

    const char *argv[] = {COLLD,        "--config", node->config, "--socket",
                          node->socket, "--name",   node->name,   NULL};
    process_start(daemon, limit, argv, log, STDERR_FILENO);
    EVENTUALLY(process_has_ended(daemon) || answers(0));
    return !process_has_ended(daemon);
}

/* The other nodes have no limit, and start only if node 0 does. */
static bool start_cluster(struct process *daemon, int nodes, struct limit limit, int log)
{
    cluster_start((struct cluster_options){.nodes = nodes, .unstarted = true, .config = LARGE_SEGMENTS});
    if (!start_daemon(daemon, limit, log))
        return false;
    for (int i = 1; i < nodes; i++)
        node_start(i);
    return true;
}

static void stop_cluster(struct process *daemon)
{
    kill(daemon->pid, SIGTERM);
    assert_int_equal(process_finish(daemon), 0);
    cluster_stop();
}

static enum result limit_daemon(int nodes, struct limit limit)
{
    struct process daemon;
    if (!start_cluster(&daemon, nodes, limit, -1)) {
        assert_int_equal(process_finish(&daemon), EXIT_FAILURE);
        assert_contains(daemon.text, limit.name);
        cluster_stop();
        return NAMED;
    }

    const enum result result = run_calls(nodes == 1 ? "000000" : "0000001", try_calls, &limit);
    stop_cluster(&daemon);
    return result;
}

/* Alone and in a cluster, from `limit` up to `last` in equal steps. */
static void sweep_daemon(struct limit limit, rlim_t last, rlim_t steps)
{
    const rlim_t first = limit.value;
    for (int nodes = 1; nodes <= 2; nodes++) {
        unsigned results = 0;
        for (rlim_t step = 0; step <= steps; step++) {
            limit.value = first + (last - first) * step / steps;
            results |= 1U << limit_daemon(nodes, limit);
        }
        assert_saw_both(results);
    }
}

TEST(a_daemon_works_within_its_limit_on_file_size_or_names_it)
{
    sweep_daemon(LIMIT(FSIZE, "f", 0), 12 * MIB, 3);
}

TEST(a_daemon_serves_on_when_its_log_is_at_the_limit_on_file_size)
{
    const struct limit limit = LIMIT(FSIZE, "f", 8 * MIB);
    CLEANUP(close) const int log = open("/tmp", O_TMPFILE | O_WRONLY | O_APPEND | O_CLOEXEC, 0600);
    assert_return_code(ftruncate(log, (off_t)limit.value), errno);

    struct process daemon;
    assert_true(start_cluster(&daemon, 1, limit, log));
    assert_int_equal(run_calls("00", try_calls, &limit), WORKED);
    stop_cluster(&daemon);
}

/* Each begins at about the least that the loader can map the daemon's libraries in. */
TEST(a_daemon_works_within_its_limits_on_memory_or_names_them)
{
    const rlim_t steps = number_from_environment("SWEEP_STEPS", 8);
    sweep_daemon(LIMIT(DATA, "d", 2 * MIB), 98 * MIB, steps);
    sweep_daemon(LIMIT(AS, "v", 20 * MIB), 148 * MIB, steps);
}

static void need_large_buffers(struct rank *rank)
{
    CLEANUP(free) uint32_t *data = buffer_new(64 * MIB, false);
    CHECK_FAILS(pattern_allreduce(rank->group, data, 16 * MIB, 1, true), COLLD_ERR_SYSTEM, "(ulimit -d)");
}

TEST(a_call_whose_buffers_would_pass_a_daemons_limit_fails_and_the_next_job_runs)
{
    const struct limit limit = LIMIT(DATA, "d", 80 * MIB);
    struct process daemon;
    assert_true(start_cluster(&daemon, 2, limit, -1));
    job_finish(job_start("01", need_large_buffers, NULL));
    assert_int_equal(run_calls("01", try_calls, &limit), WORKED);
    stop_cluster(&daemon);
}

/* Takes all the address space that the daemon will give, and keeps it until the test has said. */
static void fill_the_daemon(struct rank *rank)
{
    /* So that each block is a region. */
    impose(LIMIT(FSIZE, "f", MIB));
    while (pattern_allreduce(rank->group, buffer_new(MIB, true), KIB, 1, false) == COLLD_OK)
        continue;
    CHECK(last_error_has("(ulimit -v)"));
    rank->job->count++;
    job_await(rank->job, 2);
}

TEST(regions_leave_a_daemon_room_for_ucx)
{
    const struct limit limit = LIMIT(AS, "v", 128 * MIB);
    struct process daemon;
    assert_true(start_cluster(&daemon, 2, limit, -1));
    /* The first job across nodes is the one for which UCX allocates most. */
    struct job *job = job_start("0", fill_the_daemon, NULL);
    job_await(job, 1);
    assert_in_range(bytes_in_use(daemon.pid, RLIMIT_AS), 64 * MIB, limit.value - 16 * MIB);
    assert_int_equal(run_calls("01", try_calls, &limit), NAMED);
    job->count++;
    job_finish(job);
    stop_cluster(&daemon);
}

TEST(a_daemon_works_with_any_stack_or_names_the_limit)
{
    sweep_daemon(LIMIT(STACK, "s", 32 * KIB), 256 * KIB, 2);
    assert_int_equal(limit_daemon(2, LIMIT(STACK, "s", MIN(hard_limit(RLIMIT_STACK), GIB << 14))), WORKED);
}

static void require_lone_user(void)
{
    if (geteuid() != 0)
        skip();
    struct process process;
    process_start(&process, LIMIT(NPROC, "u", 100), (const char *[]){COLLD, "--version", NULL}, -1, -1);
    /* The build directory may be closed to other users. */
    if (process_finish(&process) == EXIT_LOADER)
        skip();
}

TEST(a_daemon_works_within_its_limit_on_threads_or_names_it)
{
    require_lone_user();
    sweep_daemon(LIMIT(NPROC, "u", 1), 12, 11);
}

TEST(a_daemon_with_no_thread_to_spare_still_dials_its_peers)
{
    require_lone_user();
    cluster_start(
        (struct cluster_options){.nodes = 2, .unstarted = true, .node_configs = {"preconnect = yes\n"}});
    node_start(1);
    struct process daemon;
    for (rlim_t threads = 1; !start_daemon(&daemon, LIMIT(NPROC, "u", threads), -1); threads++) {
        assert_int_equal(process_finish(&daemon), EXIT_FAILURE);
        assert_contains(daemon.text, "(ulimit -u)");
    }
    EVENTUALLY(node_logged(1, "connected to node"));
    stop_cluster(&daemon);
}

TEST(limits_that_colld_does_not_depend_on_may_be_zero)
{
    const struct limit limits[] = {LIMIT(MEMLOCK, "l", 0), LIMIT(SIGPENDING, "i", 0), LIMIT(MSGQUEUE, "q", 0),
                                   LIMIT(LOCKS, "x", 0),   LIMIT(CORE, "c", 0),       LIMIT(RSS, "m", 0)};
    for (size_t i = 0; i < LENGTH(limits); i++) {
        struct process daemon;
        assert_true(start_cluster(&daemon, 2, limits[i], -1));
        assert_int_equal(limit_ranks(limits[i]), WORKED);
        stop_cluster(&daemon);
    }
}

TEST(a_daemon_raises_its_soft_limit_on_cpu_time)
{
    struct rlimit usual, seen;
    assert_return_code(getrlimit(RLIMIT_CPU, &usual), errno);
    assert_return_code(setrlimit(RLIMIT_CPU, &(struct rlimit){usual.rlim_max / 2, usual.rlim_max}), errno);
    cluster_start((struct cluster_options){.nodes = 1});
    assert_return_code(setrlimit(RLIMIT_CPU, &usual), errno);

    assert_return_code(prlimit(cluster.nodes[0].pid, RLIMIT_CPU, NULL, &seen), errno);
    assert_int_equal(seen.rlim_cur, usual.rlim_max);
    cluster_stop();
}

static void keep_the_daemon_busy(struct rank *rank)
{
    uint32_t *data = buffer_new(LARGE_BYTES, true);
    if (colld_join(rank->job->name, rank->rank, rank->size, &rank->group) == COLLD_OK)
        while (pattern_allreduce(rank->group, data, LARGE_BYTES / sizeof(*data), 1, false) == COLLD_OK)
            continue;
}

TEST(a_daemon_stops_in_order_before_its_hard_limit_on_cpu_time)
{
    struct process daemon;
    if (start_cluster(&daemon, 1, LIMIT(CPU, "t", 1), -1))
        job_finish(job_start_unjoined("00", keep_the_daemon_busy, NULL));
    assert_int_equal(process_finish(&daemon), EX_TEMPFAIL);
    assert_contains(daemon.text, "the limit on CPU time (ulimit -t) is 1 s");
    assert_int_equal(access(cluster.nodes[0].socket, F_OK), -1);
    cluster_stop();
}

/* The limit is on collctl, on its private daemon and on each rank. */
static enum result limit_run(struct limit limit)
{
    const char *argv[] = {COLLCTL,     "run",       "-n",      "2",  "--nodes", "1", "--",
                          COLLD_BENCH, "allreduce", "--sizes", "4K", "--iters", "2", "--warmup_iters",
                          "1",         NULL};
    struct process process;
    process_start(&process, limit, argv, -1, -1);
    if (process_finish(&process) == 0)
        return WORKED;
    assert_contains(process.text, limit.name);
    return NAMED;
}

static void sweep_run(struct limit limit, rlim_t last)
{
    unsigned results = 0;
    for (; limit.value <= last; limit.value = MAX(2 * limit.value, 1))
        results |= 1U << limit_run(limit);
    assert_saw_both(results);
}

TEST(collctl_run_and_the_benchmark_work_within_a_limit_or_name_it)
{
    assert_int_equal(limit_run(LIMIT(FSIZE, "f", 0)), NAMED);
    sweep_run(LIMIT(FSIZE, "f", MIB), 4 * MIB);
    sweep_run(LIMIT(STACK, "s", 32 * KIB), 256 * KIB);
    sweep_run(LIMIT(DATA, "d", 2 * MIB), 64 * MIB);
    sweep_run(LIMIT(AS, "v", 20 * MIB), 80 * MIB);
}

TEST(collctl_run_works_within_its_limit_on_processes_or_names_it)
{
    require_lone_user();
    unsigned results = 0;
    for (rlim_t processes = 1; processes <= 10; processes++)
        results |= 1U << limit_run(LIMIT(NPROC, "u", processes));
    assert_saw_both(results);
}

static void set_sole_rank(void)
{
    setenv("COLLD_SOCKET", cluster.nodes[0].socket, 1);
    setenv("COLLD_JOB", "sole", 1);
    setenv("COLLD_RANK", "0", 1);
    setenv("COLLD_SIZE", "1", 1);
}

static void assert_program_names(struct limit limit, const char *const argv[])
{
    CLEANUP(close) const int file = open("/tmp", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    struct process process;
    process_start(&process, limit, argv, file, STDOUT_FILENO);
    assert_int_equal(process_finish(&process), EXIT_FAILURE);
    assert_contains(process.text, limit.name);
}

TEST(output_that_passes_the_limit_on_file_size_is_an_error)
{
    cluster_start((struct cluster_options){.nodes = 1});
    set_sole_rank();
    const struct limit limit = LIMIT(FSIZE, "f", 100);
    assert_program_names(limit, (const char *[]){COLLD, "--config", "/dev/null", "--check-config", NULL});
    assert_program_names(limit, (const char *[]){COLLCTL, "--help", NULL});
    assert_program_names(
        limit, (const char *[]){COLLD_BENCH, "allreduce", "--sizes", "4K", "--buffers", "heap", NULL});
    cluster_stop();
}

TEST(the_benchmark_stops_before_its_limit_on_cpu_time)
{
    cluster_start((struct cluster_options){.nodes = 1});
    set_sole_rank();
    assert_program_names(LIMIT(CPU, "t", 1), (const char *[]){COLLD_BENCH, "allreduce", "--sizes", "16M",
                                                              "--iters", "1000000", NULL});
    cluster_stop();
}

TEST(a_rank_needs_little_stack)
{
    struct process process;
    cluster_start((struct cluster_options){.nodes = 1});
    set_sole_rank();
    process_start(&process, LIMIT(STACK, "s", 64 * KIB),
                  (const char *[]){COLLD_BENCH, "alltoallv", "--sizes", "4K,1M", "--iters", "2", NULL}, -1,
                  -1);
    assert_int_equal(process_finish(&process), 0);
    cluster_stop();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_rank_works_within_its_limit_on_open_files_or_names_it),
        CLUSTER_TEST(a_rank_works_within_its_limit_on_file_size_or_names_it),
        CLUSTER_TEST(a_rank_takes_smaller_regions_and_leaves_its_signals_alone),
        CLUSTER_TEST(a_daemon_serves_on_when_its_log_is_at_the_limit_on_file_size),
        CLUSTER_TEST(limits_that_colld_does_not_depend_on_may_be_zero),
        CLUSTER_TEST(a_daemon_raises_its_soft_limit_on_cpu_time),
    };
    const struct CMUnitTest unsanitized[] = {
        CLUSTER_TEST(a_rank_works_within_its_limits_on_memory_or_names_them),
        CLUSTER_TEST(a_daemon_works_within_its_limits_on_memory_or_names_them),
        CLUSTER_TEST(a_call_whose_buffers_would_pass_a_daemons_limit_fails_and_the_next_job_runs),
        CLUSTER_TEST(regions_leave_a_daemon_room_for_ucx),
        CLUSTER_TEST(a_daemon_works_with_any_stack_or_names_the_limit),
        CLUSTER_TEST(a_daemon_works_within_its_limit_on_threads_or_names_it),
        CLUSTER_TEST(a_daemon_with_no_thread_to_spare_still_dials_its_peers),
        CLUSTER_TEST(a_daemon_stops_in_order_before_its_hard_limit_on_cpu_time),
        CLUSTER_TEST(collctl_run_and_the_benchmark_work_within_a_limit_or_name_it),
        CLUSTER_TEST(collctl_run_works_within_its_limit_on_processes_or_names_it),
        CLUSTER_TEST(the_benchmark_stops_before_its_limit_on_cpu_time),
        CLUSTER_TEST(a_daemon_works_within_its_limit_on_file_size_or_names_it),
        CLUSTER_TEST(output_that_passes_the_limit_on_file_size_is_an_error),
        CLUSTER_TEST(a_rank_needs_little_stack),
    };

    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    if (argc > 1 && strcmp(argv[1], "unsanitized") == 0)
        return cmocka_run_group_tests(unsanitized, NULL, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
