/* The simplest jobs, for tests that look at them from outside. */
#include "behaviours.h"

#include <sys/wait.h>
#include <unistd.h>

void check_both_forms(MPI_Comm comm, enum outcome outcome)
{
    int size, members[RANKS_MAX], gathered[RANKS_MAX], sum = -1, expected_sum = 0;
    MPI_Group group, world;
    MPI_Comm_size(comm, &size);
    MPI_Comm_group(comm, &group);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_translate_ranks(group, size, (int[RANKS_MAX]){0, 1, 2, 3}, world, members);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    if (size == 1)
        outcome = SHORT_CUT;

    MPI_Request request;
    memset(gathered, -1, sizeof(gathered));
    EXPECT(outcome, MPI_Iallgather(&world_rank, 1, MPI_INT, gathered, 1, MPI_INT, comm, &request));
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    EXPECT(outcome, MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    for (int rank = 0; rank < size; rank++) {
        CHECK(gathered[rank] == members[rank]);
        expected_sum += members[rank];
    }
    CHECK(sum == expected_sum);
}

void world_only(void)
{
    MPI_Comm copy;
    check_both_forms(MPI_COMM_WORLD, OFFLOADED);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    check_both_forms(copy, OFFLOADED);
    MPI_Comm_free(&copy);
}

void stuck(void)
{
    int numbers[100] = {0};
    OFFLOAD(MPI_Barrier(MPI_COMM_WORLD));
    if (world_rank == 1)
        await("go");
    OFFLOAD(MPI_Allreduce(MPI_IN_PLACE, numbers, LENGTH(numbers), MPI_INT, MPI_SUM, MPI_COMM_WORLD));
}

void allocated(void)
{
    const int count = 16 << 20;
    int *memory;
    void *empty;
    MPI_Request request;
    CHECK(MPI_Alloc_mem(0, MPI_INFO_NULL, &empty) == MPI_SUCCESS && MPI_Free_mem(empty) == MPI_SUCCESS);
    CHECK(MPI_Alloc_mem(count * (MPI_Aint)sizeof(int), MPI_INFO_NULL, &memory) == MPI_SUCCESS);

    /* The call is small, so the daemon maps no staging memory that could be mistaken for the block. */
    memory[count - 1] = 1;
    OFFLOAD(MPI_Iallreduce(MPI_IN_PLACE, memory + count - 65536, 65536, MPI_INT, MPI_BXOR, MPI_COMM_WORLD,
                           &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(memory[count - 1] == world_size % 2);
    announce("ready");
    await("go");
    CHECK(MPI_Free_mem(memory) == MPI_SUCCESS);
}

static bool is_filled(const char *memory, size_t bytes, char with)
{
    return memory[0] == with && memcmp(memory, memory + 1, bytes - 1) == 0;
}

/* Neither sees what the other writes after the fork. */
static void fork_over(char *memory, size_t bytes, int generations) /* NOLINT(misc-no-recursion) */
{
    int written[2], status;
    memset(memory, 'a', bytes);
    CHECK(pipe(written) == 0);

    const pid_t child = fork();
    if (child == 0) {
        CHECK(read(written[0], &(char){0}, 1) == 1 && is_filled(memory, bytes, 'a'));
        if (generations > 1)
            fork_over(memory, bytes, generations - 1);
        memset(memory, 'c', bytes);
        _exit(0);
    }
    memset(memory, 'p', bytes);
    CHECK(write(written[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
    CHECK(is_filled(memory, bytes, 'p'));
    close(written[0]);
    close(written[1]);
}

void forked(void)
{
    /* The last is past what the shim shares with the daemon. Only a part of it is used. */
    const MPI_Aint sizes[] = {1, 100, 20000, 1 << 20, 300 << 20};
    char *blocks[LENGTH(sizes)];

    for (int i = 0; i < LENGTH(sizes); i++)
        CHECK(MPI_Alloc_mem(sizes[i], MPI_INFO_NULL, &blocks[i]) == MPI_SUCCESS);
    for (int i = 0; i < LENGTH(sizes); i++) {
        const int bytes = sizes[i] > 2 << 20 ? 2 << 20 : (int)sizes[i];
        MPI_Request request;
        fork_over(blocks[i], (size_t)bytes, 2);
        memset(blocks[i], 'A' + world_rank, (size_t)bytes);
        OFFLOAD(MPI_Ibcast(blocks[i], bytes, MPI_CHAR, 1, MPI_COMM_WORLD, &request));
        CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS &&
              is_filled(blocks[i], (size_t)bytes, 'B'));
    }
    for (int i = 0; i < LENGTH(sizes); i++)
        CHECK(MPI_Free_mem(blocks[i]) == MPI_SUCCESS);
}

/* As sum_of_ones.f90. */
void sum_of_ones(void)
{
    int sum = 0;
    OFFLOAD(MPI_Allreduce(&(int){1}, &sum, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD));
    CHECK(sum == world_size);
}

/* Nobody sends it anything. */
void any_message(void)
{
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(!"a message of the shim's has come");
}
