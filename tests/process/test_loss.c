/* Losses in mid-call, where data goes between nodes that are not neighbours in the agreement. */
#include <signal.h>
#include <sys/mman.h>

#include "tests/harness/results.h"
#include "tests/harness/sample.h"

/* One more node than a job uses, to replace one that is killed. */
#define NODES 10
#define SPARE_NODE '9'
/* Of the largest buffer: several segments, and more than a cell for each rank. */
#define BYTES (768 * KIB)
/* A larger call ends with a commit, so no rank would finish it before the victim. */
#define UNCOMMITTED_BYTES (500 * KIB)

/* Rules tell these apart by their collective and their number of nodes, so that one cluster serves all. */
static const struct forcing {
    enum function function;
    int nodes;
    const char *algorithm, *rendezvous;
    int finishers; /* ranks that are sure to finish without the end of the last rank's input */
} forcings[] = {
    {ALLREDUCE, 6, "ring", "never", 0},
    {ALLREDUCE, 7, "double_tree", "never", 0},
    {ALLREDUCE, 8, "sliding_window", "never", 0},
    {ALLREDUCE, 9, "ring", "always", 0},
    {ALLTOALL, 6, "put", "never", 0},
    {ALLTOALL, 7, "get", "never", 0},
    {ALLTOALL, 8, "pairwise", "always", 0},
    {ALLTOALLV, 9, "pairwise", "never", 0},
    {ALLGATHER, 7, "direct", "always", 0},
    {REDUCE_SCATTER, 8, "ring", "never", 0},
    {BCAST, 9, "double_tree", "always", 0},
    {SCATTER, 6, "direct", "always", 0},
    {REDUCE, 7, "double_tree", "never", 1},
    {GATHER, 7, "direct", "never", 5},
    {GATHERV, 7, "direct", "always", 5},
};

static void start_forced_cluster(void)
{
    CLEANUP(free) char *config = NULL;
    size_t length;
    FILE *file = open_memstream(&config, &length);
    assert_non_null(file);

    fputs("[tuning]\nradix = 2\n", file);
    for (const struct forcing *forcing = forcings; forcing < forcings + LENGTH(forcings); forcing++)
        fprintf(file,
                "[rule forced_%td]\ncollective = %s\nnodes = %d\nalgorithm = %s\nrendezvous = %s\n"
                "segment = 128K\ndepth = 4\n",
                forcing - forcings, functions[forcing->function].name, forcing->nodes, forcing->algorithm,
                forcing->rendezvous);
    fclose(file);
    cluster_start((struct cluster_options){.nodes = NODES, .config = config});
}

struct trial {
    struct loss_case loss_case;
    const struct forcing *forcing;
    int root;
    unsigned turn;
};

static struct call_spec spec_of(const struct rank *rank)
{
    const struct trial *trial = rank->argument;
    const enum holding *holdings = functions[trial->forcing->function].at_root;
    const size_t blocks = holdings[SRC] == ALL_BLOCKS || holdings[DST] == ALL_BLOCKS ? (size_t)rank->size : 1;
    const size_t bytes = trial->forcing->finishers ? UNCOMMITTED_BYTES : BYTES;
    return (struct call_spec){trial->forcing->function, bytes / sizeof(uint32_t) / blocks,
                              .root = trial->root};
}

static colld_status make_call_in(const struct rank *rank, struct call_mode mode)
{
    /* So that a call which hangs says so. */
    CHECK_OK(colld_set_timeout(rank->group, TEST_TIMEOUT / 4 / MILLISECOND));
    return sample_run(rank, spec_of(rank), mode);
}

static colld_status make_call(const struct rank *rank)
{
    const struct trial *trial = rank->argument;
    return make_call_in(rank, call_mode_of(trial->turn, rank->rank));
}

static void call_once(struct rank *rank)
{
    CHECK_OK(make_call(rank));
}

/* Each rank leaves as soon as it has failed. */
static void call_until_loss(struct rank *rank)
{
    const struct trial *trial = rank->argument;
    colld_status status;
    call_once(rank);
    rank->job->count++;
    while ((status = make_call(rank)) == COLLD_OK)
        continue;
    check_loss(rank, &trial->loss_case, status);
}

static struct job *stuck_job;

static void stay_stuck(UNUSED int signal)
{
    stuck_job->count++;
    for (;;)
        pause();
}

/* A blocking call streams private memory, so the victim gets stuck when it comes to the end of its input. */
static void get_stuck(struct rank *rank)
{
    struct sample *sample = sample_new(spec_of(rank), rank->rank, rank->size, false);
    const struct sample_end *src = &sample->ends[SRC];
    const size_t page = (size_t)getpagesize();
    char *end = (char *)(src->data + src->reach);

    stuck_job = rank->job;
    signal(SIGSEGV, stay_stuck);
    CHECK(mprotect(end - (uintptr_t)end % page - page, page, PROT_NONE) == 0);
    call_and_wait(rank->group, &sample->arguments, true);
    rank_fail(__FILE__, __LINE__, "the victim is stuck");
}

/* A rank leaves as soon as its one call is over, however that ends. */
static void call_and_leave(struct rank *rank)
{
    const struct trial *trial = rank->argument;
    if (rank->rank == trial->loss_case.victim)
        get_stuck(rank);

    /* A call on regions ends with a commit, so no rank would finish it before the victim. */
    const colld_status status = trial->forcing->finishers
                                    ? make_call_in(rank, (struct call_mode){.blocking = true})
                                    : make_call(rank);
    if (status != COLLD_OK)
        check_loss(rank, &trial->loss_case, status);
    colld_leave(TAKE(rank->group));
    __atomic_store_n(&rank->job->notes[rank->rank], 1, __ATOMIC_RELAXED);
}

static int count_leavers(const struct job *job)
{
    int leavers = 0;
    for (int rank = 0; rank < job->size; rank++)
        leavers += __atomic_load_n(&job->notes[rank], __ATOMIC_RELAXED) != 0;
    return leavers;
}

/* Kills the victim or its daemon, and then runs a job on the daemons that are left. */
static void run_trial(const struct trial *trial, bool stuck)
{
    const struct forcing *forcing = trial->forcing;
    const int victim = trial->loss_case.victim;
    char layout[] = "012345678";
    layout[forcing->nodes] = '\0';
    fprintf(stderr, "%s by %s on %d nodes, root %d, loses %s %d\n", functions[forcing->function].name,
            forcing->algorithm, forcing->nodes, trial->root,
            trial->loss_case.with_its_daemon ? "node" : "rank", victim);

    struct job *job = job_start(layout, stuck ? call_and_leave : call_until_loss, trial);
    job_await(job, stuck ? 1 : job->size);
    EVENTUALLY(!stuck || count_leavers(job) >= forcing->finishers);
    /* Time for the daemons of those that have left to forget the group, if they are going to. */
    usleep(stuck ? 30000 : 0);

    if (trial->loss_case.with_its_daemon)
        node_kill(victim);
    if (!trial->loss_case.with_its_daemon || stuck)
        job_kill_rank(job, victim);
    job_finish(job);

    if (trial->loss_case.with_its_daemon)
        layout[victim] = SPARE_NODE;
    job_finish(job_start(layout, call_once, trial));
    if (trial->loss_case.with_its_daemon)
        node_start(victim);
}

static void kill_under_each_algorithm(bool with_its_daemon)
{
    start_forced_cluster();
    for (unsigned turn = 0; turn < LENGTH(forcings); turn++) {
        const int nodes = forcings[turn].nodes;
        const struct loss_case loss_case = {.victim = (int)(turn * 5 + 2) % nodes,
                                            .with_its_daemon = with_its_daemon};
        run_trial(&(struct trial){loss_case, &forcings[turn], (int)turn % nodes, turn + with_its_daemon},
                  false);
    }
    cluster_stop();
}

TEST(a_killed_rank_is_named_under_every_algorithm)
{
    kill_under_each_algorithm(false);
}

TEST(a_killed_daemon_is_named_under_every_algorithm)
{
    kill_under_each_algorithm(true);
}

/* The victim is far from the root, unless only the root has an input. */
static void kill_stuck_ranks(bool with_its_daemon)
{
    start_forced_cluster();
    for (unsigned turn = 0; turn < LENGTH(forcings); turn++) {
        const struct forcing *forcing = &forcings[turn];
        const struct loss_case loss_case = {.victim = forcing->nodes - 1, .with_its_daemon = with_its_daemon};
        const int root = functions[forcing->function].elsewhere[SRC] == NO_BLOCK ? loss_case.victim : 0;
        if (forcing->finishers || turn % 2 == with_its_daemon)
            run_trial(&(struct trial){loss_case, forcing, root, turn}, true);
    }
    cluster_stop();
}

TEST(a_killed_rank_is_named_even_when_those_that_could_finish_have_left)
{
    kill_stuck_ranks(false);
}

TEST(a_killed_daemon_is_named_even_when_those_that_could_finish_have_left)
{
    kill_stuck_ranks(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_killed_rank_is_named_under_every_algorithm),
        CLUSTER_TEST(a_killed_daemon_is_named_under_every_algorithm),
        CLUSTER_TEST(a_killed_rank_is_named_even_when_those_that_could_finish_have_left),
        CLUSTER_TEST(a_killed_daemon_is_named_even_when_those_that_could_finish_have_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
