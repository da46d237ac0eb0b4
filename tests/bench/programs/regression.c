/* Solves two sparse ridge regressions by conjugate gradients on the normal equations. Each rank holds some of
 * the matrix's rows, so each iteration sums a vector of all the unknowns over the ranks. The two solves are
 * pipelined: one's MPI_Iallreduce runs while the other multiplies.
 *
 * Prints the seconds that the iterations took, and the share of them spent in collectives. Exits with 1
 * unless both solutions are right. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNKNOWNS 50000
#define ROWS 400000
#define ROW_ENTRIES 12
#define ITERATIONS 60
#define RIDGE 0.1

static struct row {
    int columns[ROW_ENTRIES];
    float values[ROW_ENTRIES];
} * rows;
static int row_count;
static double in_collectives;

static struct solve {
    double expected[UNKNOWNS], x[UNKNOWNS], residual[UNKNOWNS], direction[UNKNOWNS];
    double own[UNKNOWNS], product[UNKNOWNS];
    MPI_Request request;
} solves[2];

/* Starts to compute A'A times `in`. */
static void start_product(struct solve *solve, const double *in)
{
    memset(solve->own, 0, sizeof(solve->own));
    for (const struct row *row = rows; row < rows + row_count; row++) {
        double sum = 0;
        for (int i = 0; i < ROW_ENTRIES; i++)
            sum += row->values[i] * in[row->columns[i]];
        for (int i = 0; i < ROW_ENTRIES; i++)
            solve->own[row->columns[i]] += row->values[i] * sum;
    }
    in_collectives -= MPI_Wtime();
    MPI_Iallreduce(solve->own, solve->product, UNKNOWNS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD,
                   &solve->request);
    in_collectives += MPI_Wtime();
}

static void finish_product(struct solve *solve, const double *in)
{
    in_collectives -= MPI_Wtime();
    MPI_Wait(&solve->request, MPI_STATUS_IGNORE);
    in_collectives += MPI_Wtime();
    for (int i = 0; i < UNKNOWNS; i++)
        solve->product[i] += RIDGE * in[i];
}

static double dot(const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < UNKNOWNS; i++)
        sum += a[i] * b[i];
    return sum;
}

static void step(struct solve *solve)
{
    const double before = dot(solve->residual, solve->residual);
    const double alpha = before / dot(solve->direction, solve->product);

    for (int i = 0; i < UNKNOWNS; i++) {
        solve->x[i] += alpha * solve->direction[i];
        solve->residual[i] -= alpha * solve->product[i];
    }
    const double beta = dot(solve->residual, solve->residual) / before;
    for (int i = 0; i < UNKNOWNS; i++)
        solve->direction[i] = solve->residual[i] + beta * solve->direction[i];
}

/* The right-hand side is made from a known solution. */
static void set_up(struct solve *solve, int seed)
{
    for (int i = 0; i < UNKNOWNS; i++)
        solve->expected[i] = sin(seed + i);
    start_product(solve, solve->expected);
    finish_product(solve, solve->expected);
    memcpy(solve->residual, solve->product, sizeof(solve->residual));
    memcpy(solve->direction, solve->product, sizeof(solve->direction));
}

static int count_wrong(const struct solve *solve)
{
    int wrong = 0;
    for (int i = 0; i < UNKNOWNS; i++)
        wrong += !(fabs(solve->x[i] - solve->expected[i]) < 1e-9);
    return wrong;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    row_count = ROWS / ranks;
    if (!(rows = calloc(row_count, sizeof(*rows))))
        return MPI_Abort(MPI_COMM_WORLD, 1);
    srand48(rank);
    for (struct row *row = rows; row < rows + row_count; row++) {
        for (int i = 0; i < ROW_ENTRIES; i++) {
            row->columns[i] = (int)(lrand48() % UNKNOWNS);
            row->values[i] = (float)drand48() - 0.5F;
        }
    }
    set_up(&solves[0], 1);
    set_up(&solves[1], 2);

    in_collectives = 0;
    const double start = MPI_Wtime();
    for (int iteration = 0; iteration <= ITERATIONS; iteration++) {
        for (struct solve *solve = solves; solve < solves + 2; solve++) {
            if (iteration > 0) {
                finish_product(solve, solve->direction);
                step(solve);
            }
            if (iteration < ITERATIONS)
                start_product(solve, solve->direction);
        }
    }
    const double seconds = MPI_Wtime() - start;

    MPI_Allreduce(MPI_IN_PLACE, &in_collectives, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%f %f\n", seconds, in_collectives / ranks / seconds);
    free(rows);
    MPI_Finalize();
    return count_wrong(&solves[0]) + count_wrong(&solves[1]) > 0;
}
