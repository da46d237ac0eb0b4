/* mpi-behaviours NAME: runs one behaviour, and leaves the report that it expects of the shim in
 * "expected". */
#include "behaviours.h"

#include <err.h>
#include <stdatomic.h>
#include <unistd.h>

#define PLAIN_INIT (-1)
#define PLAIN(name) #name, name, PLAIN_INIT

static const struct {
    const char *name;
    behaviour *run;
    int thread_level;
} behaviours[] = {
    {PLAIN(random_calls)},
    {PLAIN(late_ranks)},
    {PLAIN(every_reduction)},
    {PLAIN(padded_pairs)},
    {PLAIN(every_named_type)},
    {PLAIN(mixed_structs)},
    {PLAIN(reused_handles)},
    {PLAIN(empty_type)},
    {PLAIN(different_types)},
    {PLAIN(huge_type)},
    {PLAIN(overlapping_blocks)},
    {PLAIN(constructors)},
    {PLAIN(idup)},
    {PLAIN(free_in_flight)},
    {PLAIN(freed_groups)},
    {PLAIN(too_many_groups)},
    {PLAIN(finalize_callback)},
    {PLAIN(dying_communicator)},
    {PLAIN(completions)},
    {PLAIN(many_requests)},
    {PLAIN(starved_send)},
    {PLAIN(starved_wait)},
    {PLAIN(user_ops)},
    {PLAIN(lacking_type)},
    {PLAIN(intercommunicator)},
    {PLAIN(neighbours)},
    {PLAIN(size_one)},
    {PLAIN(random_blocking_calls)},
    {PLAIN(random_persistent_calls)},
    {PLAIN(persistent_completions)},
    {PLAIN(persistent_in_mpi)},
    {PLAIN(persistent_mismatch)},
    {PLAIN(user_ops_in_rank_order)},
    {PLAIN(user_op_mismatches)},
    {PLAIN(strided_sums)},
    {PLAIN(receive_from_a_finalizing_rank)},
    {PLAIN(sleeper_behind_a_pair)},
    {PLAIN(late_for_a_split)},
    {PLAIN(late_for_neighbours)},
    {PLAIN(late_across_a_bridge)},
    {PLAIN(receive_against_a_sum)},
    {PLAIN(receive_round_a_ring)},
    {PLAIN(receive_from_nobody)},
    {PLAIN(slow_source)},
    {PLAIN(wrong_op)},
    {PLAIN(wrong_op_and_stay)},
    {PLAIN(wrong_op_in_a_crowd)},
    {PLAIN(wrong_collective)},
    {PLAIN(wrong_form)},
    {PLAIN(wrong_type)},
    {PLAIN(sums_until_told)},
    {PLAIN(mismatches)},
    {PLAIN(bad_arguments)},
    {PLAIN(late_errors)},
    {PLAIN(deferred_errors)},
    {PLAIN(call_on_a_freed_communicator)},
    {PLAIN(reused_groups)},
    {PLAIN(reordered_groups)},
    {PLAIN(many_errors)},
    {PLAIN(fatal_mismatch)},
    {PLAIN(world_only)},
    {PLAIN(stuck)},
    {PLAIN(allocated)},
    {PLAIN(forked)},
    {PLAIN(sum_of_ones)},
    {PLAIN(any_message)},
    {PLAIN(queued_requests)},
    {PLAIN(disputed_ops)},
    {PLAIN(shared_file)},
    {PLAIN(polling)},
    {PLAIN(random_calls_on_gpu)},
    {PLAIN(reductions_on_gpu)},
    {"single_thread", world_only, MPI_THREAD_SINGLE},
    {"main_thread", main_thread, MPI_THREAD_FUNNELED},
    {"serialized_threads", serialized_threads, MPI_THREAD_SERIALIZED},
    {"concurrent_threads", concurrent_threads, MPI_THREAD_MULTIPLE},
    {"wait_beside_blocked", wait_beside_blocked, MPI_THREAD_MULTIPLE},
    {"deadlock_in_a_late_thread", deadlock_in_a_late_thread, MPI_THREAD_SERIALIZED},
    {"slow_thread", slow_thread, MPI_THREAD_MULTIPLE},
    {"shared_request", shared_request, MPI_THREAD_MULTIPLE},
};

static const char *const reasons[OUTCOMES] = {
    [USER_OP] = "fell through: user-defined op",
    [LACKING] = "fell through: type or op that colld lacks",
    [INTERCOMMUNICATOR] = "fell through: intercommunicator",
    [NEIGHBOUR] = "fell through: neighbour collective",
    [NO_GROUP] = "fell through: communicator without a group",
    [SHORT_CUT] = "were on communicators of size 1, and were short-cut",
};

int world_rank, world_size;
_Thread_local char context[256];
static atomic_int outcome_counts[OUTCOMES];

void fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: on rank %d, not %s; %s\n", file, line, world_rank, condition, context);
    _exit(3);
}

void count_outcome(enum outcome outcome)
{
    outcome_counts[outcome]++;
}

int class_of(int code)
{
    int class;
    MPI_Error_class(code, &class);
    return class;
}

void announce(const char *name)
{
    FILE *file = fopen(name, "w");
    CHECK(file && fclose(file) == 0);
}

void await(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
}

uint64_t scramble(uint64_t number)
{
    for (int round = 0; round < 3; round++)
        number = (number ^ number >> 31) * 0x9e3779b97f4a7c15 + 1;
    return number >> 8;
}

int draw(uint64_t *state, int limit)
{
    return (int)(scramble((*state)++) % (uint64_t)limit);
}

static void write_expected_report(void)
{
    int calls = 0;
    for (enum outcome outcome = OFFLOADED; outcome < OUTCOMES; outcome++)
        calls += outcome_counts[outcome];

    FILE *file = fopen("expected", "w");
    CHECK(file);
    fprintf(file, "colld: offloaded %d of %d collective calls\n", outcome_counts[OFFLOADED], calls);
    for (enum outcome outcome = USER_OP; outcome < OUTCOMES; outcome++)
        if (outcome_counts[outcome])
            fprintf(file, "colld: %d %s\n", outcome_counts[outcome], reasons[outcome]);
    CHECK(fclose(file) == 0);
}

static void initialize(int level)
{
    int provided = level, queried = level;
    if (level == PLAIN_INIT) {
        MPI_Init(NULL, NULL);
    } else {
        MPI_Init_thread(NULL, NULL, level, &provided);
        MPI_Query_thread(&queried);
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    CHECK(provided >= level && queried == provided);
    CHECK(world_size >= 2 && world_size <= RANKS_MAX);
}

int main(int argc, char **argv)
{
    for (int i = 0; argc == 2 && i < LENGTH(behaviours); i++) {
        if (strcmp(argv[1], behaviours[i].name) != 0)
            continue;
        initialize(behaviours[i].thread_level);
        behaviours[i].run();
        CHECK(MPI_Finalize() == MPI_SUCCESS);
        if (world_rank == 0)
            write_expected_report();
        return 0;
    }
    errx(2, "usage: mpi-behaviours BEHAVIOUR");
}
