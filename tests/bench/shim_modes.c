/* Times small calls through the MPI shim and through MPI's own functions, in turn in one job. */
#include <dlfcn.h>
#include <err.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/base.h"
#include "proto/base/clock.h"

#define ROUNDS 101
#define ROUND_TIME (4 * MILLISECOND)
#define DOUBLES_MAX 512

/* The shim's, or MPI's own. */
struct functions {
    __typeof__(&MPI_Allreduce) allreduce;
    __typeof__(&MPI_Sendrecv) sendrecv;
};

static double in[DOUBLES_MAX], out[DOUBLES_MAX];
static MPI_Op user_op;
static int rank, size;

static void add(void *left, void *right, int *count, UNUSED MPI_Datatype *type)
{
    for (int i = 0; i < *count; i++)
        ((double *)right)[i] += ((double *)left)[i];
}

static void sum(const struct functions *mpi, int count, UNUSED int turn)
{
    mpi->allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void sum_or_max(const struct functions *mpi, int count, int turn)
{
    mpi->allreduce(in, out, count, MPI_DOUBLE, turn % 2 ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
}

static void sum_by_user(const struct functions *mpi, int count, UNUSED int turn)
{
    mpi->allreduce(in, out, count, MPI_DOUBLE, user_op, MPI_COMM_WORLD);
}

static void shift(const struct functions *mpi, int count, UNUSED int turn)
{
    mpi->sendrecv(in, count, MPI_DOUBLE, (rank + 1) % size, 0, out, count, MPI_DOUBLE,
                  (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static const struct work {
    const char *name, *mode;
    void (*call)(const struct functions *mpi, int count, int turn);
    int count;
} works[] = {
    {"allreduce", "watch", sum, 1},
    {"two ops in turn", "watch", sum_or_max, 1},
    {"sendrecv", "watch", shift, 1},
    {"user-defined op", "offload", sum_by_user, 1},
    {"user-defined op", "offload", sum_by_user, 16},
    {"user-defined op", "offload", sum_by_user, 128},
    {"user-defined op", "offload", sum_by_user, DOUBLES_MAX},
};

static double nanoseconds(const struct work *work, const struct functions *mpi, int calls)
{
    work->call(mpi, work->count, 1);
    const int64_t start = clock_now();
    for (int turn = 0; turn < calls; turn++)
        work->call(mpi, work->count, turn);
    return (double)(clock_now() - start) / calls;
}

static int compare(const void *a, const void *b)
{
    return ORDER(*(const double *)a, *(const double *)b);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof(*values), compare);
    return values[ROUNDS / 2];
}

static void measure(const struct work *work, const struct functions *own, const struct functions *shim)
{
    double plain[ROUNDS], added[ROUNDS];
    nanoseconds(work, own, 100);
    int calls = 2 + (int)(ROUND_TIME / nanoseconds(work, own, 100));
    MPI_Bcast(&calls, 1, MPI_INT, 0, MPI_COMM_WORLD);

    for (int round = 0; round < ROUNDS; round++) {
        plain[round] = nanoseconds(work, own, calls);
        added[round] = nanoseconds(work, shim, calls) - plain[round];
    }
    if (rank == 0)
        printf("%-16s %5zu B %9.0f %+9.0f %+8.1f%%\n", work->name, work->count * sizeof(double),
               median(plain), median(added), 100 * median(added) / median(plain));
}

int main(int argc, char **argv)
{
    const char *mode = getenv("COLLD_MODE");
    Dl_info library;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Op_create(add, true, &user_op);
    if (!mode || !dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &library))
        errx(EXIT_FAILURE, "run this under the shim, with COLLD_MODE set");

    void *mpi = dlopen(library.dli_fname, RTLD_LAZY);
    const struct functions own = {dlsym(mpi, "PMPI_Allreduce"), dlsym(mpi, "PMPI_Sendrecv")},
                           shim = {MPI_Allreduce, MPI_Sendrecv};
    for (size_t i = 0; i < LENGTH(works); i++)
        if (strcmp(works[i].mode, mode) == 0)
            measure(&works[i], &own, &shim);
    return MPI_Finalize();
}
