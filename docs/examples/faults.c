/* Shows what colld does when one rank goes wrong. docs/tutorial.md uses it.
 *
 * Every rank calls a barrier and then an allreduce. The argument says what the last rank does in between:
 *
 *     mismatch    it passes the wrong count; all ranks then try again with the right one
 *     hang        it never calls the allreduce
 *     crash       it kills itself
 *
 *     cc faults.c -o faults $(pkg-config --cflags --libs colld)
 *     collctl run -n 3 -- ./faults mismatch
 */
#include <colld.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define COUNT 1024
#define WRONG_COUNT 1000

/* Runs an allreduce of `count` floats, and prints the error if it fails. */
static colld_status sum(colld_group *group, size_t count)
{
    float values[COUNT] = {0};
    const colld_status status =
        colld_allreduce(group, COLLD_IN_PLACE, values, count, COLLD_FLOAT32, COLLD_SUM, NULL);
    if (status != COLLD_OK)
        printf("rank %d: %s\n", colld_rank(group), colld_last_error());
    return status;
}

int main(int argc, char **argv)
{
    const char *fault = argc == 2 ? argv[1] : "";
    if (strcmp(fault, "mismatch") != 0 && strcmp(fault, "hang") != 0 && strcmp(fault, "crash") != 0)
        errx(2, "usage: faults mismatch|hang|crash");

    colld_group *group;
    if (colld_join_env(&group) != COLLD_OK || colld_barrier(group, NULL) != COLLD_OK)
        errx(1, "%s", colld_last_error());

    const int rank = colld_rank(group);
    size_t count = COUNT;
    if (rank == colld_size(group) - 1) {
        if (strcmp(fault, "mismatch") == 0)
            count = WRONG_COUNT;
        else if (strcmp(fault, "hang") == 0)
            pause();
        else
            raise(SIGKILL);
    }

    colld_status status = sum(group, count);
    /* A mismatch fails only that call, so the group can be used again. */
    if (status == COLLD_ERR_MISMATCH)
        status = sum(group, COUNT);
    if (status == COLLD_OK)
        printf("rank %d: the allreduce succeeded\n", rank);

    colld_leave(group);
    return status == COLLD_OK ? 0 : 1;
}
