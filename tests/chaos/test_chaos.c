/* Jobs on three hosts, under one random fault after another. This runs inside a lab.
 *
 * It goes on until 32 faults have landed in mid-call, or 1,000 with the argument "long". $ROUNDS overrides
 * that number, and $SEED the seed. A seed repeats the faults, layouts and calls, but not where among the
 * calls a fault lands. */
#include "tests/chaos/footprint.h"
#include "tests/chaos/verify.h"
#include "tests/harness/shell.h"

#define WORKLOADS 4
#define BRIEF_MICROSECONDS_MAX 100000
#define FAULTS_PER_SHAPING 7

/* How many hosts each job spans. */
static const int spans[WORKLOADS] = {3, 1, 2, 3};

static struct {
    uint64_t seed, wanted;
    int spared; /* the node whose daemon is never killed, so that a leak adds up there */
    bool shaped;
    struct workload *workloads[WORKLOADS], *ending[WORKLOADS];
    struct fault fault;

    uint64_t applied, landed, unharmed_jobs, shrunk_jobs;
    struct fault_stats {
        unsigned applied, landed, shaped;
    } kind_stats[FAULT_KINDS];
} chaos;

static void shape_links(bool shaped)
{
    if (shaped != chaos.shaped)
        run_shell(shaped ? "for n in 1 2 3; do \"$LAB\" shape host$n 800mbit || exit; done"
                         : "for n in 1 2 3; do \"$LAB\" on host$n tc qdisc del dev lan0 root || exit; done");
    chaos.shaped = shaped;
}

/* Each kind is used once first. After that the kinds are random. */
static const struct fault_kind *draw_kind(uint64_t *state)
{
    if (chaos.landed < FAULT_KINDS)
        return &fault_kinds[(chaos.seed + chaos.landed) % FAULT_KINDS];

    const struct fault_kind *kind = fault_kinds;
    for (size_t share = random_below(state, 100); share >= kind->share; kind++)
        share -= kind->share;
    return kind;
}

static struct fault draw_fault(uint64_t *state)
{
    struct fault fault = {.kind = draw_kind(state)};

    fault.workload = chaos.workloads[fault.kind->scope == SCOPE_RANK ? random_below(state, WORKLOADS) : 0];
    const struct job *job = fault.workload->job;
    do
        fault.rank = (int)random_below(state, (size_t)job->size);
    while (fault.kind->ends_daemon && job->nodes[fault.rank] == chaos.spared);
    fault.node = job->nodes[fault.rank];
    fault.daemon = node_daemon(fault.node);
    while (fault.second_node == fault.node || fault.second_node == chaos.spared)
        fault.second_node++;
    fault.second_rank = (fault.rank + 1 + (int)random_below(state, (size_t)job->size - 1)) % job->size;
    fault.microseconds = (int)random_below(state, BRIEF_MICROSECONDS_MAX);
    fault.shrink = random_below(state, 2);
    return fault;
}

/* Applies the fault, and returns whether the target rank was inside the same call before and after. A restart
 * is over by then, so there only the first counts. Waiting until the whole job is inside a call makes it
 * likelier that data is in flight. */
static bool apply_in_mid_call(const struct fault *fault, uint64_t *state)
{
    struct workload *workload = fault->workload;
    struct rank_state *rank_state = &workload->control.rank_states[fault->rank];
    const rank_set awaited = random_below(state, 4) ? workload->all : 1U << fault->rank;

    usleep((useconds_t)random_below(state, 10000));
    AWAIT(covers(workload_in_call(workload), awaited));
    rank_state->seq_at_fault = rank_state->call_seq;
    fault->kind->apply(fault);
    return rank_state->seq_at_fault % 2 && (rank_state->call_seq == rank_state->seq_at_fault ||
                                            (fault->kind->ends_daemon && fault->kind->status == COLLD_OK));
}

static void count(const struct fault *fault, bool landed)
{
    struct fault_stats *stats = &chaos.kind_stats[fault->kind - fault_kinds];
    chaos.applied++;
    chaos.landed += landed;
    stats->applied++;
    stats->landed += landed;
    stats->shaped += landed && chaos.shaped;
    if (chaos.applied > 2 * chaos.landed + 20)
        fail_msg("most faults miss the calls");
}

static void checkpoint_workloads(void)
{
    for (int i = 0; i < WORKLOADS; i++)
        workload_checkpoint(chaos.workloads[i]);
}

static void run_fault(const struct fault *fault, uint64_t *state)
{
    for (int i = 0; i < WORKLOADS; i++)
        verify_prepare(fault, chaos.workloads[i]);
    const bool landed = apply_in_mid_call(fault, state);
    if (fault->kind->follow_up)
        fault->kind->follow_up(fault);

    checkpoint_workloads();
    for (int i = 0; i < WORKLOADS; i++)
        verify_while_it_lasts(fault, chaos.workloads[i]);
    if (fault->kind->lift)
        fault->kind->lift(fault);

    checkpoint_workloads();
    for (int i = 0; i < WORKLOADS; i++)
        verify_once_lifted(fault, chaos.workloads[i]);
    count(fault, landed);
}

static void end_workload(int i)
{
    struct workload *workload = chaos.ending[i] = TAKE(chaos.workloads[i]);
    verify_ending(workload);
    chaos.unharmed_jobs += workload->alive == workload->all && !workload_failed(workload);
    chaos.shrunk_jobs += (workload->control.shrinkers & workload->alive) != 0;
}

static void start_workloads(uint64_t *state)
{
    for (int i = 0; i < WORKLOADS; i++)
        if (!chaos.workloads[i])
            chaos.workloads[i] = workload_start(spans[i], state);
    for (int i = 0; i < WORKLOADS; i++)
        verify_unharmed(chaos.workloads[i]);
}

static void release_workloads(void)
{
    for (int i = 0; i < WORKLOADS; i++)
        if (chaos.ending[i])
            workload_finish(TAKE(chaos.ending[i]));
}

/* Ended jobs keep their groups and canaries until the new ones have run. */
static void renew_workloads(const struct fault *fault, uint64_t *state)
{
    for (int i = 0; i < WORKLOADS; i++) {
        const struct workload *workload = chaos.workloads[i];
        if (random_below(state, 16) == 0 || workload == fault->workload || workload_failed(workload))
            end_workload(i);
    }
    start_workloads(state);
    release_workloads();
}

static void print_stats(void)
{
    fprintf(stderr, "%-34s %8s %12s %16s\n", "fault", "applied", "in mid-call", "of those shaped");
    for (size_t i = 0; i < FAULT_KINDS; i++)
        fprintf(stderr, "%-34s %8u %12u %16u\n", fault_kinds[i].name, chaos.kind_stats[i].applied,
                chaos.kind_stats[i].landed, chaos.kind_stats[i].shaped);
    fprintf(stderr,
            "SEED=%ju: %ju of %ju faults in mid-call; %ju jobs finished unharmed, and %ju after a shrink\n",
            (uintmax_t)chaos.seed, (uintmax_t)chaos.landed, (uintmax_t)chaos.applied,
            (uintmax_t)chaos.unharmed_jobs, (uintmax_t)chaos.shrunk_jobs);
}

TEST(faults_in_mid_call_harm_only_their_own_jobs_and_leave_nothing_behind)
{
    struct footprint starts[HOSTS];
    uint64_t random = chaos.seed;

    /* A wrong $LAB must not disable one of this machine's real links. */
    assert_return_code(access("/run/lab", F_OK), 0);
    footprint_prepare();
    cluster_start((struct cluster_options){
        .nodes = HOSTS, .managed = true, .peer_timeout = PEER_TIMEOUT, .config = "idle_timeout = 1s\n"});
    /* Descriptors that were closed as the daemons started must not count. */
    usleep(700000);
    for (int node = 0; node < HOSTS; node++)
        starts[node] = footprint_of(node);

    chaos.spared = (int)random_below(&random, HOSTS);
    start_workloads(&random);
    while (chaos.landed < chaos.wanted) {
        shape_links(chaos.landed / FAULTS_PER_SHAPING % 2);
        chaos.fault = draw_fault(&random);
        run_fault(&chaos.fault, &random);
        renew_workloads(&chaos.fault, &random);
    }
    for (int i = 0; i < WORKLOADS; i++)
        end_workload(i);
    release_workloads();
    chaos.fault.kind = NULL;

    fprintf(stderr, "the daemon on %s was never killed\n", cluster.nodes[chaos.spared].name);
    for (int node = 0; node < HOSTS; node++)
        footprint_await(node, starts[node]);
    cluster_stop();
}

static int report(void **state)
{
    const struct fault *fault = &chaos.fault;
    for (int i = 0; i < WORKLOADS; i++) {
        if (chaos.workloads[i])
            workload_print(chaos.workloads[i]);
        if (chaos.ending[i])
            workload_print(chaos.ending[i]);
    }
    if (fault->kind)
        fprintf(stderr, "the last fault: %s, at rank %d on %s, on %s links\n", fault->kind->name, fault->rank,
                cluster.nodes[fault->node].name, chaos.shaped ? "shaped" : "plain");
    print_stats();
    return cluster_teardown(state);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(faults_in_mid_call_harm_only_their_own_jobs_and_leave_nothing_behind,
                                  report),
    };
    chaos.seed = number_from_environment("SEED", 1);
    chaos.wanted = number_from_environment("ROUNDS", argc > 1 && strcmp(argv[1], "long") == 0 ? 1000 : 32);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
