/* Times sequences of small calls that MPI programs often make. Prints a line of JSON for each, with the
 * microseconds that one call takes on the slowest rank. Exits with 1 after a wrong result. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>

#define POSTED 512
#define SECONDS 0.2

static int rank, ranks;
static bool wrong;

static void bcast(int calls)
{
    for (int i = 0; i < calls; i++) {
        int value = rank == 0 ? i : -1;
        MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
        wrong |= value != i;
    }
}

static void reduce(int calls)
{
    for (int i = 0, sum; i < calls; i++) {
        MPI_Reduce(&i, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
        wrong |= rank == 0 && sum != i * ranks;
    }
}

static void post_then_wait(int calls)
{
    MPI_Request requests[POSTED];
    MPI_Status statuses[POSTED];
    int terms[POSTED], sums[POSTED];

    for (int done = 0; done < calls; done += POSTED) {
        for (int i = 0; i < POSTED; i++) {
            terms[i] = done + i;
            MPI_Iallreduce(&terms[i], &sums[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[i]);
        }
        MPI_Waitall(POSTED, requests, statuses);
        for (int i = 0; i < POSTED; i++)
            wrong |= sums[i] != terms[i] * ranks;
    }
}

static void use_a_duplicate(int calls)
{
    for (int i = 0, sum; i < calls; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, copy);
        MPI_Comm_free(&copy);
        wrong |= sum != i * ranks;
    }
}

/* The time includes a closing barrier, so that a rank that runs ahead gains nothing. */
static void measure(const char *name, void (*pattern)(int calls), int calls)
{
    for (double seconds;; calls *= 2) {
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        pattern(calls);
        MPI_Barrier(MPI_COMM_WORLD);
        seconds = MPI_Wtime() - start;
        MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (seconds < SECONDS / 2)
            continue;
        if (rank == 0)
            printf("{\"name\": \"%s\", \"time\": %f}\n", name, 1e6 * seconds / calls);
        return;
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    measure("bcast", bcast, 64);
    measure("reduce", reduce, 64);
    measure("512 iallreduces", post_then_wait, POSTED);
    measure("dup, allreduce, free", use_a_duplicate, 16);
    MPI_Finalize();
    return wrong;
}
