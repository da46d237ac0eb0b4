/* The trials of the failure benchmark, in its lab: faults deaths|silences TRIALS PEER_TIMEOUT_MS */
#include <signal.h>

#include "tests/harness/job.h"
#include "tests/harness/shell.h"

/* A daemon's ports stay reserved for a minute after it exits, and each trial has new daemons. */
#define PORTS "data_ports = 10000-20000\n"

#define LAYOUT "012012"
#define LARGE_COUNT (8 * MIB)
/* A rank stores the time of its error in job->notes, or this value if the error was wrong. */
#define WRONG UINT64_MAX

enum fault {
    RANK_KILLED,
    DAEMON_KILLED,
    CABLE_PULLED,
    DAEMON_FROZEN
};
enum phase {
    SMALL_CALL,
    TRANSFER,
    RESUME,
    JOIN,
    CHILD,
    BARE_CHILD
};

static const char *const fault_names[] = {"killed rank", "killed daemon", "pulled cable", "frozen daemon"};
static const char *const phase_names[] = {"in a small call",       "in mid-transfer",
                                          "in a resume",           "in the join",
                                          "a child of fork lives", "a child of _Fork lives"};

struct trial {
    enum fault fault;
    enum phase phase;
    int victim; /* a rank, and the node that it is on */
};

static const struct trial deaths[] = {
    {RANK_KILLED, SMALL_CALL, 0},   {RANK_KILLED, TRANSFER, 0},   {RANK_KILLED, RESUME, 0},
    {RANK_KILLED, JOIN, 0},         {RANK_KILLED, CHILD, 0},      {RANK_KILLED, BARE_CHILD, 0},
    {DAEMON_KILLED, SMALL_CALL, 0}, {DAEMON_KILLED, TRANSFER, 0}, {DAEMON_KILLED, JOIN, 0},
};
static const struct trial silences[] = {
    {CABLE_PULLED, SMALL_CALL, 0},
    {CABLE_PULLED, TRANSFER, 0},
    {DAEMON_FROZEN, SMALL_CALL, 0},
    {DAEMON_FROZEN, TRANSFER, 0},
};

static int64_t peer_timeout, bound;

static colld_status wait_in_phase(struct rank *rank, const struct trial *trial)
{
    if (trial->phase == JOIN) {
        rank->job->count++;
        return colld_join(rank->job->name, rank->rank, rank->size + 1, &rank->group);
    }

    uint32_t *data = buffer_new(LARGE_COUNT * sizeof(*data), true);
    CHECK_OK(colld_join(rank->job->name, rank->rank, rank->size, &rank->group));
    CHECK_OK(pattern_allreduce(rank->group, data, LARGE_COUNT / 8, 1, true));
    if (rank->rank == trial->victim && trial->phase >= CHILD &&
        (trial->phase == CHILD ? fork() : _Fork()) == 0) {
        job_await(rank->job, rank->size + 1);
        _exit(0);
    }
    rank->job->count++;
    if (rank->rank == trial->victim && trial->phase != TRANSFER)
        pause();

    const size_t count = trial->phase == TRANSFER ? LARGE_COUNT : 2;
    colld_status status;
    while (!(status = colld_allreduce(rank->group, data, data, count, COLLD_UINT32, COLLD_SUM, NULL)))
        continue;
    return status;
}

static bool is_right(const struct rank *rank, const struct trial *trial, colld_status status)
{
    const bool beside_victim = rank->job->nodes[rank->rank] == trial->victim;
    if (trial->fault == DAEMON_KILLED && beside_victim)
        return status == COLLD_ERR_NO_DAEMON;
    if (trial->fault == CABLE_PULLED && beside_victim)
        return status == COLLD_ERR_RANK_LOST;
    return status == COLLD_ERR_RANK_LOST && last_error_names(rank->job, trial->victim);
}

/* The time bound for a frozen daemon applies only to ranks on other nodes. */
static bool is_timed(const struct job *job, const struct trial *trial, int rank)
{
    return trial->fault == DAEMON_FROZEN ? job->nodes[rank] != trial->victim : rank != trial->victim;
}

/* A rank stays alive after its error, so that no other rank learns of the fault from its exit. */
static void note_the_error(struct rank *rank)
{
    const colld_status status = wait_in_phase(rank, rank->argument);
    const int64_t now = clock_now();
    const bool right = is_right(rank, rank->argument, status);
    const bool trial_is_over = rank->job->count > rank->size;
    if (!right && !trial_is_over && is_timed(rank->job, rank->argument, rank->rank))
        fprintf(stderr, "rank %d got status %d: %s\n", rank->rank, status, colld_last_error());
    __atomic_store_n(&rank->job->notes[rank->rank], right ? (uint64_t)now : WRONG, __ATOMIC_RELAXED);
    pause();
}

static void set_link(const struct trial *trial, const char *state)
{
    char command[64];
    snprintf(command, sizeof(command), "ip link set host%d %s", trial->victim + 1, state);
    if (trial->fault == CABLE_PULLED)
        run_shell(command);
}

static void apply_fault(const struct job *job, const struct trial *trial)
{
    if (trial->fault == RANK_KILLED)
        kill(job->pids[trial->victim], SIGKILL);
    if (trial->fault == DAEMON_KILLED || trial->fault == DAEMON_FROZEN)
        kill(cluster.nodes[trial->victim].pid, trial->fault == DAEMON_KILLED ? SIGKILL : SIGSTOP);
    set_link(trial, "down");
}

/* Returns NEVER if a survivor gets a wrong error, or still has none well after the bound. */
static int64_t await_errors(const struct job *job, const struct trial *trial, int64_t start)
{
    const int64_t end = clock_now() + bound + 10 * SECOND;
    uint64_t last = 0;
    for (int rank = 0; rank < job->size; rank++) {
        uint64_t note = 0;
        while (is_timed(job, trial, rank) && !(note = __atomic_load_n(&job->notes[rank], __ATOMIC_RELAXED))) {
            if (clock_now() > end)
                return NEVER;
            usleep(20000);
        }
        last = MAX(last, note);
    }
    return last == WRONG ? NEVER : (int64_t)last - start;
}

static int64_t run_trial(const struct trial *trial, int number)
{
    char timeout[32];
    snprintf(timeout, sizeof(timeout), "%jdms", (intmax_t)(peer_timeout / MILLISECOND));
    cluster_start((struct cluster_options){.nodes = 3, .peer_timeout = timeout, .config = PORTS});
    struct job *job = job_start_unjoined(LAYOUT, note_the_error, trial);
    job_await(job, job->size);
    for (int node = 0; node < cluster.size; node++)
        EVENTUALLY(trial->phase != JOIN || node_waiting_ranks(node) >= 2);
    /* Waits until all ranks sleep. The delay varies, so that faults occur at every phase of the timers. */
    usleep(200000 + number * 37000 % 200000);

    if (trial->phase == RESUME)
        node_reset_connections(trial->victim);
    const int64_t start = clock_now();
    apply_fault(job, trial);
    const int64_t time = await_errors(job, trial, start);

    set_link(trial, "up");
    job->count++;
    for (int rank = 0; rank < job->size; rank++)
        job_kill_rank(job, rank);
    job_finish(job);
    for (int node = 0; node < cluster.size; node++)
        node_kill(node);
    cluster_stop();
    return time;
}

static int compare_times(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return ORDER(a, b);
}

static void print_time(int64_t time)
{
    if (time == NEVER)
        printf(" %8s", "failed");
    else
        printf(" %8.1f", (double)time / MILLISECOND);
}

static void print_row(struct trial trial, int trials)
{
    CLEANUP(free) int64_t *times = buffer_new((size_t)trials * sizeof(*times), false);
    for (int i = 0; i < trials; i++) {
        trial.victim = i % 3;
        times[i] = run_trial(&trial, i);
    }
    qsort(times, (size_t)trials, sizeof(*times), compare_times);
    printf("%-14s %-23s", fault_names[trial.fault], phase_names[trial.phase]);
    print_time(times[trials / 2]);
    print_time(times[trials - 1]);
    printf("  %s\n", times[trials - 1] <= bound ? "met" : "MISSED");
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const bool kills = strcmp(argv[1], "deaths") == 0;
    const int trials = (int)strtol(argv[2], NULL, 10);
    peer_timeout = strtol(argv[3], NULL, 10) * MILLISECOND;
    bound = kills ? 100 * MILLISECOND : peer_timeout + SECOND;

    printf("\nMilliseconds to the last survivor's error, in %d trials.\n\n%38s %8s %8s  within %jd\n", trials,
           "", "median", "max", (intmax_t)(bound / MILLISECOND));
    for (size_t i = 0; i < (kills ? LENGTH(deaths) : LENGTH(silences)); i++)
        print_row(kills ? deaths[i] : silences[i], trials);
    return 0;
}
