/* How long MPI's own work takes while its partner waits in MPI_Barrier, and what a user-defined op costs. It
 * prints a name and the median in microseconds on each line, and is run with the shim and without. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ROUNDS 9
#define FETCHES 500
#define MESSAGE_BYTES (64 << 20)
#define REDUCTIONS 10000

static int rank;
static char *message;

/* Long enough for rank 0 to have gone to sleep, if it would. */
static double start_late(void)
{
    usleep(20000);
    return MPI_Wtime();
}

static double fetch_and_op(void)
{
    long *counter, fetched;
    double time = 0;
    MPI_Win window;

    MPI_Alloc_mem(sizeof(*counter), MPI_INFO_NULL, &counter);
    MPI_Win_create(counter, sizeof(*counter), sizeof(*counter), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (rank == 1) {
        const double start = start_late();
        for (int i = 0; i < FETCHES; i++) {
            MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
            MPI_Fetch_and_op(&(long){1}, &fetched, MPI_LONG, 0, 0, MPI_SUM, window);
            MPI_Win_unlock(0, window);
        }
        time = MPI_Wtime() - start;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&window);
    MPI_Free_mem(counter);
    return time;
}

static double transfer(int sender)
{
    MPI_Request request;
    const double start = rank == 1 ? start_late() : 0;

    if (rank == sender)
        MPI_Isend(message, MESSAGE_BYTES, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Irecv(message, MESSAGE_BYTES, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, &request);
    if (rank == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    const double time = MPI_Wtime() - start;
    if (rank == 1)
        MPI_Barrier(MPI_COMM_WORLD);
    return time;
}

static double send_to(void)
{
    return transfer(1);
}

static double send_from(void)
{
    return transfer(0);
}

static void add(void *in, void *sum, int *count,
                MPI_Datatype *type) /* NOLINT(readability-non-const-parameter) */
{
    (void)count, (void)type;
    *(double *)sum += *(double *)in;
}

static double user_op(void)
{
    double sum;
    MPI_Op op;

    MPI_Op_create(add, 1, &op);
    const double start = MPI_Wtime();
    for (int i = 0; i < REDUCTIONS; i++)
        MPI_Allreduce(&(double){1}, &sum, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
    const double time = (MPI_Wtime() - start) / REDUCTIONS;
    MPI_Op_free(&op);
    return time;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const char *name, double (*run)(void))
{
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        times[round] = run();
    qsort(times, ROUNDS, sizeof(*times), compare);
    if (rank == 1)
        printf("%s %.2f\n", name, times[ROUNDS / 2] * 1e6);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    message = calloc(1, MESSAGE_BYTES);
    measure("500-fetch-and-op", fetch_and_op);
    measure("64M-send-to", send_to);
    measure("64M-send-from", send_from);
    measure("8B-user-op", user_op);
    free(message);
    return MPI_Finalize();
}
