/* Solves Poisson's equation on a square grid by pipelined conjugate gradients (Ghysels and Vanroose, 2014).
 * Each iteration overlaps an MPI_Iallreduce of two dot products with a matrix-vector product.
 *
 * Prints the seconds that the iterations took, and the share of them spent in collectives. Exits with 1
 * unless the true residual has fallen as far as the recurrence says. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIDE 192
#define SOLVES 12
#define TOLERANCE 1e-8

/* Each rank has `rows` rows of the grid. A vector has a row of its neighbour's before and after them. */
static int rank, ranks, rows, points;
static double in_collectives;

enum {
    X,
    B,
    R,
    W,
    Q,
    Z,
    S,
    P,
    VECTORS
};
static double *vectors[VECTORS];

static void multiply(double *in, double *out)
{
    const int up = rank ? rank - 1 : MPI_PROC_NULL, down = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    MPI_Request halo[4];

    MPI_Irecv(in - SIDE, SIDE, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &halo[0]);
    MPI_Irecv(in + points, SIDE, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &halo[1]);
    MPI_Isend(in, SIDE, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &halo[2]);
    MPI_Isend(in + points - SIDE, SIDE, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &halo[3]);
    MPI_Waitall(4, halo, (MPI_Status[4]){0});

    for (int start = 0; start < points; start += SIDE)
        for (int i = start; i < start + SIDE; i++)
            out[i] = 4 * in[i] - in[i - SIDE] - in[i + SIDE] - (i > start ? in[i - 1] : 0) -
                     (i + 1 < start + SIDE ? in[i + 1] : 0);
}

static double dot(const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < points; i++)
        sum += a[i] * b[i];
    return sum;
}

static void update(double alpha, double beta)
{
    double *const *v = vectors;
    for (int i = 0; i < points; i++) {
        v[Z][i] = v[Q][i] + beta * v[Z][i];
        v[S][i] = v[W][i] + beta * v[S][i];
        v[P][i] = v[R][i] + beta * v[P][i];
        v[X][i] += alpha * v[P][i];
        v[R][i] -= alpha * v[S][i];
        v[W][i] -= alpha * v[Z][i];
    }
}

/* Sums (r, r) and (w, r) over the ranks while it computes q = Aw. */
static void reduce_while_multiplying(double sums[2])
{
    const double own[] = {dot(vectors[R], vectors[R]), dot(vectors[W], vectors[R])};
    MPI_Request request;

    in_collectives -= MPI_Wtime();
    MPI_Iallreduce(own, sums, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    in_collectives += MPI_Wtime();
    multiply(vectors[W], vectors[Q]);
    in_collectives -= MPI_Wtime();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    in_collectives += MPI_Wtime();
}

static void solve(void)
{
    double first = 0, alpha = 0, previous = 0, sums[2];

    memset(vectors[X], 0, points * sizeof(double));
    memcpy(vectors[R], vectors[B], points * sizeof(double));
    multiply(vectors[R], vectors[W]);
    for (int iteration = 0; iteration < 10 * SIDE; iteration++) {
        reduce_while_multiplying(sums);
        first = iteration ? first : sums[0];
        if (sums[0] < TOLERANCE * TOLERANCE * first)
            return;

        const double beta = iteration ? sums[0] / previous : 0;
        alpha = sums[0] / (iteration ? sums[1] - beta * sums[0] / alpha : sums[1]);
        previous = sums[0];
        update(alpha, beta);
    }
}

static double true_residual(void)
{
    multiply(vectors[X], vectors[Q]);
    for (int i = 0; i < points; i++)
        vectors[Q][i] -= vectors[B][i];

    double norms[] = {dot(vectors[Q], vectors[Q]), dot(vectors[B], vectors[B])};
    MPI_Allreduce(MPI_IN_PLACE, norms, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sqrt(norms[0] / norms[1]);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    rows = SIDE * (rank + 1) / ranks - SIDE * rank / ranks;
    points = rows * SIDE;

    const size_t length = (size_t)(rows + 2) * SIDE;
    double *memory = calloc(VECTORS * length, sizeof(*memory));
    if (!memory)
        return MPI_Abort(MPI_COMM_WORLD, 1);
    for (size_t i = 0; i < VECTORS; i++)
        vectors[i] = memory + i * length + SIDE;
    srand48(rank);
    for (int i = 0; i < points; i++)
        vectors[B][i] = drand48() - 0.5;

    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int i = 0; i < SOLVES; i++)
        solve();
    const double seconds = MPI_Wtime() - start, residual = true_residual();

    MPI_Allreduce(MPI_IN_PLACE, &in_collectives, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%f %f\n", seconds, in_collectives / ranks / seconds);
    free(memory);
    MPI_Finalize();
    return !(residual < 10 * TOLERANCE);
}
