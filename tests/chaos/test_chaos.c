/* Jobs on three hosts, under one random fault after another. This runs inside a lab.
 *
 * It goes on until 20 faults have landed in mid-call, or 1,000 with the argument "long". $ROUNDS overrides
 * that number, and $SEED the seed. A seed repeats the faults, layouts and calls, but not where among the
 * calls a fault lands. */
#include "tests/chaos/footprint.h"
#include "tests/chaos/verify.h"
#include "tests/harness/shell.h"

#define TEAMS 4
#define BRIEF_MICROSECONDS_MAX 100000
#define FAULTS_PER_SHAPING 7

/* How many hosts each job spans. */
static const int spans[TEAMS] = {3, 1, 2, 3};

static struct {
    uint64_t seed, wanted;
    int spared; /* the node whose daemon is never killed, so that a leak adds up there */
    bool shaped;
    struct team *teams[TEAMS], *ending[TEAMS];
    struct fault fault;

    uint64_t applied, landed, unharmed_jobs, shrunk_jobs;
    struct tally {
        unsigned applied, landed, shaped;
    } tallies[FAULT_KINDS];
} chaos;

static void shape_links(bool shaped)
{
    if (shaped != chaos.shaped)
        run_shell(shaped ? "for n in 1 2 3; do \"$LAB\" shape host$n 800mbit || exit; done"
                         : "for n in 1 2 3; do \"$LAB\" on host$n tc qdisc del dev lan0 root || exit; done");
    chaos.shaped = shaped;
}

/* Each kind has a turn first. */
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
    const bool kills_daemon =
        fault.kind->reach == REACH_DAEMON && fault.kind->status != COLLD_OK && !fault.kind->freezes;

    fault.team = chaos.teams[fault.kind->reach == REACH_RANK ? random_below(state, TEAMS) : 0];
    const struct job *job = fault.team->job;
    do
        fault.rank = (int)random_below(state, (size_t)job->size);
    while (kills_daemon && job->nodes[fault.rank] == chaos.spared);
    fault.node = job->nodes[fault.rank];
    fault.daemon = cluster.nodes[fault.node].pid;
    fault.second_rank = (fault.rank + 1 + (int)random_below(state, (size_t)job->size - 1)) % job->size;
    fault.microseconds = (int)random_below(state, BRIEF_MICROSECONDS_MAX);
    fault.shrink = random_below(state, 2);
    return fault;
}

/* Says whether the struck rank was inside one and the same call before and after. Waiting for the whole job
 * to be inside makes it likelier that data is on its way. */
static bool strike(const struct fault *fault, uint64_t *state)
{
    struct team *team = fault->team;
    struct player *player = &team->stage.players[fault->rank];
    const rank_set awaited = random_below(state, 4) ? team->all : 1U << fault->rank;

    usleep((useconds_t)random_below(state, 10000));
    AWAIT(covers(team_inside(team), awaited));
    player->struck_at = player->crossings;
    fault->kind->apply(fault);
    return player->struck_at % 2 && player->crossings == player->struck_at;
}

static void count(const struct fault *fault, bool landed)
{
    struct tally *tally = &chaos.tallies[fault->kind - fault_kinds];
    chaos.applied++;
    chaos.landed += landed;
    tally->applied++;
    tally->landed += landed;
    tally->shaped += landed && chaos.shaped;
    if (chaos.applied > 2 * chaos.landed + 20)
        fail_msg("most faults miss the calls");
}

static void mark_teams(void)
{
    for (int i = 0; i < TEAMS; i++)
        team_mark(chaos.teams[i]);
}

static void inflict(const struct fault *fault, uint64_t *state)
{
    for (int i = 0; i < TEAMS; i++)
        verify_prepare(fault, chaos.teams[i]);
    const bool landed = strike(fault, state);
    if (fault->kind->follow_up)
        fault->kind->follow_up(fault);

    mark_teams();
    for (int i = 0; i < TEAMS; i++)
        verify_while_it_lasts(fault, chaos.teams[i]);
    if (fault->kind->lift)
        fault->kind->lift(fault);

    mark_teams();
    for (int i = 0; i < TEAMS; i++)
        verify_once_lifted(fault, chaos.teams[i]);
    count(fault, landed);
}

static void end_team(int i)
{
    struct team *team = chaos.ending[i] = TAKE(chaos.teams[i]);
    verify_ending(team);
    chaos.unharmed_jobs += team->alive == team->all && !team_failed(team);
    chaos.shrunk_jobs += (team->stage.shrinkers & team->alive) != 0;
}

static void start_teams(uint64_t *state)
{
    for (int i = 0; i < TEAMS; i++)
        if (!chaos.teams[i])
            chaos.teams[i] = team_start(spans[i], state);
    for (int i = 0; i < TEAMS; i++)
        verify_unharmed(chaos.teams[i]);
}

static void release_teams(void)
{
    for (int i = 0; i < TEAMS; i++)
        if (chaos.ending[i])
            team_finish(TAKE(chaos.ending[i]));
}

/* Ended jobs keep their groups and canaries until the new ones have run. */
static void renew_teams(const struct fault *fault, uint64_t *state)
{
    for (int i = 0; i < TEAMS; i++) {
        const struct team *team = chaos.teams[i];
        if (random_below(state, 16) == 0 || team == fault->team || team_failed(team))
            end_team(i);
    }
    start_teams(state);
    release_teams();
}

static void print_tallies(void)
{
    fprintf(stderr, "%-34s %8s %12s %16s\n", "fault", "applied", "in mid-call", "of those shaped");
    for (size_t i = 0; i < FAULT_KINDS; i++)
        fprintf(stderr, "%-34s %8u %12u %16u\n", fault_kinds[i].name, chaos.tallies[i].applied,
                chaos.tallies[i].landed, chaos.tallies[i].shaped);
    fprintf(stderr,
            "SEED=%ju: %ju of %ju faults in mid-call; %ju jobs finished whole, and %ju after a shrink\n",
            (uintmax_t)chaos.seed, (uintmax_t)chaos.landed, (uintmax_t)chaos.applied,
            (uintmax_t)chaos.unharmed_jobs, (uintmax_t)chaos.shrunk_jobs);
}

TEST(faults_in_mid_call_harm_only_their_own_jobs_and_leave_nothing_behind)
{
    struct footprint starts[HOSTS];
    uint64_t random = chaos.seed;

    /* A mistaken $LAB must not pull a cable of this machine's. */
    assert_return_code(access("/run/lab", F_OK), 0);
    footprint_prepare();
    cluster_start((struct cluster_options){
        .nodes = HOSTS, .peer_timeout = PEER_TIMEOUT, .config = "idle_timeout = 1s\n"});
    /* Descriptors that were closed as the daemons started must not count. */
    usleep(700000);
    for (int node = 0; node < HOSTS; node++)
        starts[node] = footprint_of(node);

    chaos.spared = (int)random_below(&random, HOSTS);
    start_teams(&random);
    while (chaos.landed < chaos.wanted) {
        shape_links(chaos.landed / FAULTS_PER_SHAPING % 2);
        chaos.fault = draw_fault(&random);
        inflict(&chaos.fault, &random);
        renew_teams(&chaos.fault, &random);
    }
    for (int i = 0; i < TEAMS; i++)
        end_team(i);
    release_teams();
    chaos.fault.kind = NULL;

    fprintf(stderr, "the daemon on %s was never killed\n", cluster.nodes[chaos.spared].name);
    for (int node = 0; node < HOSTS; node++)
        footprint_await(node, starts[node]);
    cluster_stop();
}

static int report(void **state)
{
    const struct fault *fault = &chaos.fault;
    for (int i = 0; i < TEAMS; i++) {
        if (chaos.teams[i])
            team_print(chaos.teams[i]);
        if (chaos.ending[i])
            team_print(chaos.ending[i]);
    }
    if (fault->kind)
        fprintf(stderr, "the last fault: %s, at rank %d on %s, on %s links\n", fault->kind->name, fault->rank,
                cluster.nodes[fault->node].name, chaos.shaped ? "shaped" : "plain");
    print_tallies();
    return cluster_teardown(state);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(faults_in_mid_call_harm_only_their_own_jobs_and_leave_nothing_behind,
                                  report),
    };
    chaos.seed = number_from_environment("SEED", 1);
    chaos.wanted = number_from_environment("ROUNDS", argc > 1 && strcmp(argv[1], "long") == 0 ? 1000 : 20);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
