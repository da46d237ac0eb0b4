/* What the MPI shim adds to a small call: the same call is timed through it and straight through libcolld. */
#include <err.h>
#include <mpi.h>
#include <stdio.h>

#include "colld.h"
#include "proto/base/base.h"
#include "proto/base/clock.h"

#define CALLS 2000
#define ROUNDS 501

static colld_group *group;
static MPI_Comm comm;
static double in[8], out[8 * 64];

static void check(colld_status status)
{
    if (status != COLLD_OK)
        errx(EXIT_FAILURE, "%s", colld_last_error());
}

static void barrier(bool shim)
{
    if (shim)
        MPI_Barrier(comm);
    else
        check(colld_barrier(group, NULL));
}

static void allreduce(bool shim)
{
    if (shim)
        MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_SUM, comm);
    else
        check(colld_allreduce(group, in, out, 1, COLLD_FLOAT64, COLLD_SUM, NULL));
}

static void bcast(bool shim)
{
    if (shim)
        MPI_Bcast(out, 8, MPI_DOUBLE, 0, comm);
    else
        check(colld_bcast(group, out, sizeof(in), COLLD_BYTE, 0, NULL));
}

static void allgather(bool shim)
{
    if (shim)
        MPI_Allgather(in, 1, MPI_DOUBLE, out, 1, MPI_DOUBLE, comm);
    else
        check(colld_allgather(group, in, out, sizeof(*in), COLLD_BYTE, NULL));
}

static double nanoseconds(void (*call)(bool), bool shim)
{
    call(shim);
    const int64_t start = clock_now();
    for (int i = 0; i < CALLS; i++)
        call(shim);
    return (double)(clock_now() - start) / CALLS;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof(*values), compare);
    return values[ROUNDS / 2];
}

/* Each round has new groups, since a shared segment's place in memory changes a call's time by more than the
 * shim does. */
static void measure(const char *name, void (*call)(bool), colld_group *world)
{
    static double direct[ROUNDS], added[ROUNDS];

    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        check(colld_split(world, 0, 0, &group));
        nanoseconds(call, false);
        direct[round] = nanoseconds(call, false);
        nanoseconds(call, true);
        added[round] = nanoseconds(call, true) - direct[round];
        colld_leave(group);
        MPI_Comm_free(&comm);
    }
    if (colld_rank(world) == 0)
        printf("%-18s %8.0f %+8.0f\n", name, median(direct), median(added));
}

int main(int argc, char **argv)
{
    int rank, size;
    colld_group *world;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if ((size_t)size > LENGTH(out))
        errx(EXIT_FAILURE, "too many ranks");
    check(colld_join("shim-cost", rank, size, &world));

    measure("barrier", barrier, world);
    measure("allreduce, 8 B", allreduce, world);
    measure("bcast, 64 B", bcast, world);
    measure("allgather, 8 B", allgather, world);
    colld_leave(world);
    return MPI_Finalize();
}
