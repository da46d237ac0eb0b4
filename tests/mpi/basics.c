/* The simplest jobs, for tests that look at them from outside. */
#include "behaviours.h"

void exercise(MPI_Comm comm, enum fate fate)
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
        fate = SHORT_CUT;

    MPI_Request request;
    memset(gathered, -1, sizeof(gathered));
    EXPECT(fate, MPI_Iallgather(&world_rank, 1, MPI_INT, gathered, 1, MPI_INT, comm, &request));
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    EXPECT(fate, MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    for (int rank = 0; rank < size; rank++) {
        CHECK(gathered[rank] == members[rank]);
        expected_sum += members[rank];
    }
    CHECK(sum == expected_sum);
}

void world_only(void)
{
    MPI_Comm copy;
    exercise(MPI_COMM_WORLD, OFFLOADED);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    exercise(copy, OFFLOADED);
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

    /* So small a call needs no staging that could be taken for the block. */
    memory[count - 1] = 1;
    OFFLOAD(MPI_Iallreduce(MPI_IN_PLACE, memory + count - 65536, 65536, MPI_INT, MPI_BXOR, MPI_COMM_WORLD,
                           &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(memory[count - 1] == world_size % 2);
    announce("ready");
    await("go");
    CHECK(MPI_Free_mem(memory) == MPI_SUCCESS);
}
