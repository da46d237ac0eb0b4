/* The collectives that can be benchmarked, and the making of one call. */
#include "client/bench/trial.h"

#include <string.h>

#include "proto/base/clock.h"

static void start_allreduce(const struct trial *trial)
{
    backend_allreduce(&trial->call);
}

static void start_barrier(const struct trial *trial)
{
    backend_barrier(&trial->call);
}

/* A bcast has one buffer. Out of place means what it does in NCCL: the root's own copy is part of the call.
 */
static void start_bcast(const struct trial *trial)
{
    const struct call *call = &trial->call;
    if (trial->world.rank == call->root && call->src != call->dst)
        memcpy(call->dst, call->src, trial_bytes(trial));
    backend_bcast(call);
}

static bool every_rank(UNUSED const struct trial *trial, UNUSED int rank)
{
    return true;
}

static bool root_alone(const struct trial *trial, int rank)
{
    return rank == trial->call.root;
}

static double crosses_once(UNUSED int ranks)
{
    return 1;
}

static double scatters_and_gathers(int ranks)
{
    return 2.0 * (ranks - 1) / ranks;
}

const struct collective all_collectives[] = {
    {
        .name = "allreduce",
        .has_data = true,
        .has_op = true,
        .start = start_allreduce,
        .gives = every_rank,
        .bus_factor = scatters_and_gathers,
    },
    {
        .name = "barrier",
        .start = start_barrier,
        .gives = every_rank,
        .bus_factor = crosses_once,
    },
    {
        .name = "bcast",
        .has_data = true,
        .has_root = true,
        .start = start_bcast,
        .gives = root_alone,
        .bus_factor = crosses_once,
    },
    {0},
};

/* CPU time, so that whatever takes this core away lengthens the work. Reading that clock is a system call,
 * and the inner loop keeps most of the time outside the kernel, as a real computation would. */
static void compute_for(int64_t span)
{
    const int64_t end = clock_read(CLOCK_THREAD_CPUTIME_ID) + span;
    while (clock_read(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int step = 0; step < 1000; step++)
            ;
}

void trial_run(const struct trial *trial)
{
    trial->collective->start(trial);
    if (trial->call.posted) {
        compute_for(trial->work);
        backend_wait();
    }
}
