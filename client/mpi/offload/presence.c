/* Checks that every rank of the job has loaded the shim. */
#include "client/mpi/offload/presence.h"

#include <semaphore.h>
#include <stdio.h>

#include "client/mpi/base/thread.h"
#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/job.h"
#include "proto/base/clock.h"
#include "proto/base/quantity.h"

/* MPI_Init has just brought the ranks together, so they have only to exchange a few messages. */
#define INIT_TIMEOUT (20 * SECOND)
#define INIT_TIMEOUT_PER_RANK (5 * MILLISECOND)

struct watchdog {
    sem_t all_arrived;
    int64_t seconds;
};

#ifdef OPEN_MPI
int ompi_comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made);

/* Open MPI sends this constructor's messages under the caller's tag, where MPI_ANY_TAG would match them. It
 * never matches a negative one, which only the function behind MPI_Comm_create_group accepts. Open MPI's own
 * negative tags begin at -7. */
static void create_group(MPI_Group world, MPI_Comm *made)
{
    ompi_comm_create_group(MPI_COMM_WORLD, world, -5, made);
}
#else
static void create_group(MPI_Group world, MPI_Comm *made)
{
    REAL(Comm_create_group)(MPI_COMM_WORLD, world, 0x7c01, made);
}
#endif

/* Counts one-second waits instead of using a deadline, so that suspending the job uses up only one. */
static void *run_watchdog(void *context)
{
    struct watchdog *watchdog = context;

    for (int64_t step = 0; step < watchdog->seconds; step++) {
        const struct timespec until = clock_timespec(clock_now() + SECOND);
        if (sem_clockwait(&watchdog->all_arrived, CLOCK_MONOTONIC, &until) == 0)
            return NULL;
    }
    dprintf(STDERR_FILENO,
            "colld: error: rank %d has waited %lld s in MPI_Init for a rank that lacks colld's MPI shim, or "
            "started MPI without it; preload or link the shim on every rank, or on none\n",
            job.rank, (long long)watchdog->seconds);
    /* MPI is not meant to be called from this thread, but only an abort makes every launcher end the job. */
    PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    _exit(EXIT_FAILURE);
}

/* Rank 0 times out first, so that usually only one rank prints the error. */
static int64_t timeout_in_seconds(void)
{
    const char *text = getenv("COLLD_TIMEOUT");
    int64_t asked = 0;
    int size;

    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!text || parse_duration(text, &asked) < 0)
        asked = 0;
    return MAX(INIT_TIMEOUT + size * INIT_TIMEOUT_PER_RANK, asked) / SECOND + (job.rank == 0 ? 0 : 2);
}

/* MPI_Comm_dup would pair with the first collective of a rank that has no shim. MPI_Comm_create_group pairs
 * only with itself. */
MPI_Comm presence_copy_world(void)
{
    struct watchdog watchdog = {.seconds = timeout_in_seconds()};
    pthread_t thread;
    MPI_Group world;
    MPI_Comm copy = MPI_COMM_NULL;

    sem_init(&watchdog.all_arrived, false, 0);
    const bool has_watchdog = thread_start(&thread, run_watchdog, &watchdog);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    create_group(world, &copy);
    PMPI_Group_free(&world);

    sem_post(&watchdog.all_arrived);
    if (has_watchdog)
        pthread_join(thread, NULL);
    sem_destroy(&watchdog.all_arrived);
    return copy;
}
