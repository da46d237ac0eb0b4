/* simulate FAULTS [SEED]: runs simulations, one seed after another, until they have had that many faults.
 *
 * Each seed makes a group and its calls, and runs them twice: without faults, and with them. Every call must
 * give each rank the same bits or the same mismatch in both runs, and the group must end on all nodes.
 * "simulate 1 SEED" repeats one seed exactly. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "daemon/algorithms/algorithms.h"
#include "daemon/config/file/load.h"
#include "tests/resume/world.h"

#define FAULTS_PER_RUN 40
/* This many steps in a row without progress count as a timeout, and a few of those as a hang. */
#define IDLE_STEPS 150
#define TIMEOUTS_MAX 40

struct world world;

void sim_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "seed %" PRIu64 ", step %" PRIu64 ": ", world.seed, world.steps);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

/* SplitMix64. */
uint64_t sim_draw(uint64_t *state, uint64_t limit)
{
    uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return (value ^ value >> 31) % limit;
}

/* Leaves some collectives to the cost model, which piggybacks small calls. */
static void write_rule(FILE *file, enum collective collective, uint64_t *state)
{
    const char *chosen = NULL, *name = collective_name(collective);
    uint64_t seen = 0;

    for (const struct algorithm *const *each = algorithms; *each; each++)
        if ((*each)->build && !((*each)->traits & TRAIT_ONE_SIDED) && algorithm_serves(*each, collective) &&
            sim_draw(state, ++seen) == 0)
            chosen = (*each)->name;
    if (!chosen)
        return;
    fprintf(file, "[rule %s]\ncollective = %s\nrendezvous = never\nsegment = %dK\ndepth = %d\n", name, name,
            64 << sim_draw(state, 4), 1 + (int)sim_draw(state, 3));
    if (sim_draw(state, 2))
        fprintf(file, "algorithm = %s\n", chosen);
}

static struct config *draw_config(uint64_t *state)
{
    char path[64], error[CONFIG_ERROR_BYTES];
    struct config *config;
    FILE *file = fdopen(memfd_create("colld.conf", 0), "w");
    if (!file)
        sim_fail("cannot make a file");

    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
        write_rule(file, collective, state);
    fflush(file);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(file));
    if (config_load(path, &config, error) < 0)
        sim_fail("%s", error);
    fclose(file);
    return config;
}

struct layout {
    Pb__Formation formation;
    Pb__GroupNode nodes[SIM_NODES_MAX], *listed[SIM_NODES_MAX];
    uint32_t ranks[SIM_NODES_MAX][SIM_RANKS_MAX], pids[SIM_RANKS_MAX];
};

/* Now and then a node has enough ranks for them to reduce slices. */
static void draw_layout(struct layout *layout, uint64_t *state)
{
    const bool is_crowded = sim_draw(state, 10) == 0;

    world.node_count = is_crowded ? 2 : 1 + (uint32_t)sim_draw(state, SIM_NODES_MAX);
    world.rank_count = is_crowded ? 9 : MAX(world.node_count, 2) + (uint32_t)sim_draw(state, 3);
    for (uint32_t i = 0; i < world.node_count; i++) {
        layout->nodes[i] = (Pb__GroupNode){PB_BASE(group_node), .node = "simulated",
                                           .ranks = layout->ranks[i], .pids = layout->pids};
        layout->listed[i] = &layout->nodes[i];
    }
    for (uint32_t rank = 0; rank < world.rank_count; rank++) {
        Pb__GroupNode *node = &layout->nodes[rank < world.node_count ? rank
                                             : is_crowded            ? 1
                                                                     : sim_draw(state, world.node_count)];
        node->ranks[node->n_ranks++] = rank;
    }
    layout->formation = (Pb__Formation){PB_BASE(formation),
                                        .generation = 1,
                                        .size = world.rank_count,
                                        .group_nodes = layout->listed,
                                        .n_group_nodes = world.node_count,
                                        .salt = sim_draw(state, UINT64_MAX)};
    world.formation = &layout->formation;
}

static void inject_fault(void)
{
    const uint32_t a = (uint32_t)sim_draw(&world.chance, world.node_count),
                   b = (uint32_t)sim_draw(&world.chance, world.node_count);

    switch (a == b ? sim_draw(&world.chance, 3) : sim_draw(&world.chance, 8)) {
    case 0:
        return node_crash(&world.nodes[a]);
    case 1:
    case 2:
        return nodes_crash_within(1 + sim_draw(&world.chance, 8));
    case 3:
        for (uint32_t node = 0; node < world.node_count; node++)
            node_crash(&world.nodes[node]);
        return;
    case 4:
        return network_partition(a, b, world.steps + sim_draw(&world.chance, 500));
    case 5:
        return network_reset(a, b, true);
    default:
        return network_reset(a, b, false);
    }
}

static void note_leavers(void)
{
    for (uint32_t i = 0; i < world.node_count; i++)
        world.nodes[i].has_left = true;
    for (const struct sim_rank *rank = world.ranks; rank < world.ranks + world.rank_count; rank++)
        rank->node->has_left &= rank->retired == world.call_count;
}

/* `slow` is a node whose daemon and ranks get few turns. Returns true if the step made progress. */
static bool take_step(uint32_t slow)
{
    const uint64_t actor = sim_draw(&world.chance, 2 * world.node_count + world.rank_count);
    if (actor < world.node_count)
        return network_step();

    struct sim_rank *rank =
        actor < 2 * (uint64_t)world.node_count ? NULL : &world.ranks[actor - 2 * (uint64_t)world.node_count];
    struct sim_node *node = rank ? rank->node : &world.nodes[actor - world.node_count];
    if (node->index == slow && sim_draw(&world.chance, 8))
        return false;
    if (rank)
        return rank_step(rank);
    if (node->is_up || sim_draw(&world.chance, 4))
        return node_step(node);
    node_restart(node);
    return true;
}

static bool has_ended(void)
{
    for (uint32_t i = 0; i < world.node_count; i++)
        if (!world.nodes[i].has_removed)
            return false;
    return true;
}

static _Noreturn void report_hang(void)
{
    for (const struct sim_node *node = world.nodes; node < world.nodes + world.node_count; node++)
        if (node->runner)
            fprintf(stderr,
                    "node %u: resume state %d, call %" PRIu64 " in state %d, completed %" PRIu64
                    ", collected %" PRIu64 ", delivered %" PRIu64 "\n",
                    node->index, node->resume.state, node->runner->call, node->runner->state,
                    (uint64_t)node->runner->completed, node->runner->pipeline.collected,
                    node->runner->pipeline.delivered);
    sim_fail("the group hangs");
}

/* Injects a fault at one in `rarity` of the steps that make progress, and often another soon after. Returns
 * the faults injected, and sets `*progress` to the number of such steps. */
static uint64_t run(uint64_t rarity, uint64_t *progress)
{
    uint64_t faults = 0, last_fault = 0, idle = 0;
    uint32_t slow = 0;

    world.steps = *progress = 0;
    for (uint32_t i = 0; i < world.node_count; i++)
        node_open(&world.nodes[i], i);
    for (; !has_ended(); world.steps++) {
        if (world.steps % 256 == 0)
            slow = (uint32_t)sim_draw(&world.chance, 2 * (uint64_t)world.node_count);
        if (!take_step(slow)) {
            for (uint32_t i = 0; i < world.node_count && (idle + 1) % IDLE_STEPS == 0; i++)
                node_repeat(&world.nodes[i]);
            if (++idle > (uint64_t)IDLE_STEPS * TIMEOUTS_MAX || world.steps > 100000000)
                report_hang();
            continue;
        }

        idle = 0;
        note_leavers();
        const uint64_t odds = ++*progress - last_fault < 30 ? 60 : rarity;
        if (rarity && faults < 3 * (uint64_t)FAULTS_PER_RUN && sim_draw(&world.chance, odds) == 0) {
            inject_fault();
            faults++;
            last_fault = *progress;
        }
    }

    network_clear();
    for (uint32_t i = 0; i < world.rank_count; i++)
        rank_close(&world.ranks[i]);
    for (uint32_t i = 0; i < world.node_count; i++)
        node_close(&world.nodes[i]);
    return faults;
}

/* Returns the faults that it had. */
static uint64_t simulate(uint64_t seed)
{
    static uint64_t expected[SIM_RANKS_MAX][SIM_CALLS_MAX];
    static struct layout layout;
    uint64_t state = seed, progress;

    world.seed = world.chance = seed;
    CLEANUP(config_free) struct config *config = draw_config(&state);
    draw_layout(&layout, &state);
    layout.formation.tuning = &config->tuning;
    calls_draw(&state);

    run(0, &progress);
    for (uint32_t rank = 0; rank < world.rank_count; rank++)
        memcpy(expected[rank], world.ranks[rank].results, sizeof(expected[rank]));
    const uint64_t faults = run(MAX(progress / FAULTS_PER_RUN, 100), &progress);

    for (uint32_t call = 0; call < world.call_count; call++)
        for (uint32_t rank = 0; rank < world.rank_count; rank++)
            if (world.ranks[rank].results[call] != expected[rank][call])
                sim_fail("%s #%u of %" PRIu64 " elements gives rank %u another result after faults",
                         collective_name(world.calls[call].collective), call + 1, world.calls[call].count,
                         rank);
    return faults;
}

int main(int argc, char **argv)
{
    const uint64_t wanted = argc > 1 ? strtoull(argv[1], NULL, 10) : 0,
                   first = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    uint64_t faults = 0, seed = first;

    if (!wanted) {
        fputs("usage: simulate FAULTS [SEED]\n", stderr);
        return 2;
    }
    while (faults < wanted)
        faults += simulate(seed++);
    printf("%" PRIu64 " faults in seeds %" PRIu64 " to %" PRIu64 ": no wrong result, hang or failed call\n",
           faults, first, seed - 1);
    return EXIT_SUCCESS;
}
