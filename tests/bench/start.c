/* Times the start of a job whose ranks share a clock. Rank 0 prints the microseconds from the last rank's
 * join to the last rank's first result. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/bench/backend.h"
#include "proto/base/clock.h"

static int64_t latest(int64_t own)
{
    int64_t all;
    backend_allreduce(
        &(struct call){.src = &own, .dst = &all, .count = 1, .type = COLLD_INT64, .op = COLLD_MAX});
    return all;
}

int main(void)
{
    struct world world;
    const int64_t joining = clock_now();
    const char *failure = backend_join(&world);
    if (failure)
        errx(EXIT_FAILURE, "%s", failure);

    const int64_t last_join = latest(joining);
    const int64_t last_result = latest(clock_now());
    if (last_join < joining || last_result < last_join)
        errx(EXIT_FAILURE, "a wrong maximum");
    if (world.rank == 0)
        printf("%.0f\n", (double)(last_result - last_join) / MICROSECOND);
    backend_leave();
    return 0;
}
