/* A profiler to preload. It prints "collectives SHARE": the share of the time from MPI_Init to MPI_Finalize
 * that the ranks spent in the blocking collectives that hpcc and LAMMPS call. */
#include <mpi.h>
#include <stdio.h>

static double start, in_collectives;

#define TIMED(Name, parameters, arguments) \
    int MPI_##Name parameters \
    { \
        in_collectives -= PMPI_Wtime(); \
        const int code = PMPI_##Name arguments; \
        in_collectives += PMPI_Wtime(); \
        return code; \
    }

/* clang-format off */
#define SEND const void *send, int count, MPI_Datatype type
#define RECEIVE void *receive, int expected, MPI_Datatype expected_type
#define RECEIVE_V void *receive, const int *counts, const int *offsets, MPI_Datatype expected_type
#define OPERANDS const void *send, void *receive, int count, MPI_Datatype type, MPI_Op op

TIMED(Barrier, (MPI_Comm comm), (comm))
TIMED(Bcast, (void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm), (buffer, count, type, root, comm))
TIMED(Allreduce, (OPERANDS, MPI_Comm comm), (send, receive, count, type, op, comm))
TIMED(Scan, (OPERANDS, MPI_Comm comm), (send, receive, count, type, op, comm))
TIMED(Reduce, (OPERANDS, int root, MPI_Comm comm), (send, receive, count, type, op, root, comm))
TIMED(Allgather, (SEND, RECEIVE, MPI_Comm comm), (send, count, type, receive, expected, expected_type, comm))
TIMED(Alltoall, (SEND, RECEIVE, MPI_Comm comm), (send, count, type, receive, expected, expected_type, comm))
TIMED(Gather, (SEND, RECEIVE, int root, MPI_Comm comm),
      (send, count, type, receive, expected, expected_type, root, comm))
TIMED(Allgatherv, (SEND, RECEIVE_V, MPI_Comm comm),
      (send, count, type, receive, counts, offsets, expected_type, comm))
TIMED(Alltoallv, (const void *send, const int *sent, const int *from, MPI_Datatype type, RECEIVE_V, MPI_Comm comm),
      (send, sent, from, type, receive, counts, offsets, expected_type, comm))
/* clang-format on */

int MPI_Init(int *argc, char ***argv)
{
    const int code = PMPI_Init(argc, argv);
    start = PMPI_Wtime();
    return code;
}

int MPI_Finalize(void)
{
    double share = in_collectives / (PMPI_Wtime() - start);
    int rank, ranks;

    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    PMPI_Allreduce(MPI_IN_PLACE, &share, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("collectives %f\n", share / ranks);
    return PMPI_Finalize();
}
