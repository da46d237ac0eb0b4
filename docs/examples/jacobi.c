/* Jacobi's method for A x = b, which carries on when ranks die.
 *
 * Every rank keeps the whole of x. In each step it computes its share of the next x, and an allgatherv hands
 * that to the others. When a call fails, the survivors shrink the group, share the rows out again, and go on
 * from the last step that all of them finished. A row's arithmetic is the same on any rank, so the answer is
 * too, bit for bit. Each argument RANK@STEP has that rank kill itself at that step:
 *
 *     collctl run -n 4 --nodes 2 --keep-going -- ./jacobi 1@20 0@50
 */
#include <colld.h>
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROWS = 500,
    STEPS = 100,
    /* When a call fails, a rank may be one step ahead of another, and part of the way through writing the
     * next. */
    KEPT = 3
};

struct solver {
    colld_group *group;
    int step, first_step; /* the next, and the first that this group made */
    double x[KEPT][ROWS]; /* by step */
};

static void require(bool condition)
{
    if (!condition)
        errx(1, "%s", colld_last_error());
}

/* The diagonal outweighs the rest of its row, so the method converges. */
static double matrix(int row, int column)
{
    return row == column ? 15 : 1.0 / (1 + abs(row - column));
}

static double residual(int row, const double *x)
{
    double rest = 1 + row % 7;
    for (int column = 0; column < ROWS; column++)
        rest -= matrix(row, column) * x[column];
    return rest;
}

static int first_row(int rank, int size)
{
    return ROWS * rank / size;
}

static colld_status take_step(struct solver *solver)
{
    const int rank = colld_rank(solver->group), size = colld_size(solver->group);
    const double *x = solver->x[solver->step % KEPT];
    double *next = solver->x[(solver->step + 1) % KEPT];
    size_t counts[ROWS];

    for (int row = first_row(rank, size); row < first_row(rank + 1, size); row++)
        next[row] = x[row] + residual(row, x) / matrix(row, row);
    for (int other = 0; other < size; other++)
        counts[other] = (size_t)(first_row(other + 1, size) - first_row(other, size));
    return colld_allgatherv(solver->group, COLLD_IN_PLACE, 0, next, counts, NULL, COLLD_FLOAT64, NULL);
}

static void recover(struct solver *solver)
{
    colld_group *broken = solver->group;
    char cause[512];
    snprintf(cause, sizeof(cause), "%s", colld_last_error());
    require(colld_shrink(broken, &solver->group) == COLLD_OK);

    /* A step is one call. */
    solver->first_step += (int)colld_completed_by_all(broken);
    solver->step = solver->first_step;
    if (colld_rank(solver->group) == 0)
        warnx("%s; %d lost, %d going on from step %d", cause, colld_lost_ranks(broken, NULL, 0),
              colld_size(solver->group), solver->step);
    colld_leave(broken);
}

static void die_if_told(char **orders, int rank, int step)
{
    char now[32];
    snprintf(now, sizeof(now), "%d@%d", rank, step);
    for (; *orders; orders++)
        if (strcmp(*orders, now) == 0)
            raise(SIGKILL);
}

static void print_answer(const double *x)
{
    double sum = 0, squares = 0;
    for (int row = 0; row < ROWS; row++) {
        sum += x[row];
        squares += residual(row, x) * residual(row, x);
    }
    printf("x sums to %.17g, and the squared residual is %.17g\n", sum, squares);
}

int main(int argc, char **argv)
{
    static struct solver solver;
    require(colld_join_env(&solver.group) == COLLD_OK);
    const int launched_as = colld_rank(solver.group);
    if (colld_size(solver.group) > ROWS)
        errx(1, "there are more ranks than rows");

    while (solver.step < STEPS) {
        if (argc > 1)
            die_if_told(argv + 1, launched_as, solver.step);
        const colld_status status = take_step(&solver);
        require(status == COLLD_OK || status == COLLD_ERR_RANK_LOST);
        if (status == COLLD_OK)
            solver.step++;
        else
            recover(&solver);
    }
    if (colld_rank(solver.group) == 0)
        print_answer(solver.x[STEPS % KEPT]);
    colld_leave(solver.group);
    return 0;
}
