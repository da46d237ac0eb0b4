/* many_jobs BUSY IDLE BYTES: runs this rank in BUSY + IDLE jobs at once, with one process for each job. The
 * busy jobs run checked allreduces, and rank 0 prints each one's time per call in microseconds. */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "colld.h"
#include "proto/base/base.h"
#include "proto/base/clock.h"

#define SPAN SECOND

/* Shared by the jobs' processes on one host. */
struct shared_state {
    pthread_barrier_t joined, finished;
    _Atomic uint64_t calls;
    _Atomic int64_t began, ended;
};

static void require(colld_status status)
{
    if (status != COLLD_OK)
        errx(EXIT_FAILURE, "%s", colld_last_error());
}

/* Returns whether any rank wants to stop. Only the ends of the vector are filled in and checked. */
static bool make_call(colld_group *group, uint32_t *data, size_t count, uint32_t salt, bool stop)
{
    const uint32_t size = (uint32_t)colld_size(group);
    data[0] = stop;
    data[count - 1] = salt + (uint32_t)colld_rank(group);
    require(colld_allreduce(group, COLLD_IN_PLACE, data, count, COLLD_UINT32, COLLD_SUM, NULL));
    if (data[0] > size || data[count - 1] != salt * size + size * (size - 1) / 2)
        errx(EXIT_FAILURE, "a wrong sum");
    return data[0];
}

static void be_job(struct shared_state *shared_state, uint32_t number, bool busy, size_t count)
{
    char name[256];
    colld_group *group = NULL;
    uint32_t *data = colld_alloc(count * sizeof(*data)), calls = 0;

    snprintf(name, sizeof(name), "%s-%u", getenv("COLLD_JOB"), number);
    setenv("COLLD_JOB", name, true);
    require(data ? colld_join_env(&group) : COLLD_ERR_SYSTEM);
    make_call(group, data, count, number, false);
    pthread_barrier_wait(&shared_state->joined);

    int64_t none = 0;
    atomic_compare_exchange_strong(&shared_state->began, &none, clock_now());
    while (busy &&
           !make_call(group, data, count, number << 20 | calls++, clock_now() > shared_state->began + SPAN))
        continue;
    shared_state->calls += calls;
    if (busy)
        shared_state->ended = clock_now();

    pthread_barrier_wait(&shared_state->finished);
    colld_leave(group);
}

static struct shared_state *shared_state_new(uint32_t jobs)
{
    pthread_barrierattr_t shared;
    struct shared_state *shared_state =
        mmap(NULL, sizeof(*shared_state), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared_state == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");

    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared_state->joined, &shared, jobs);
    pthread_barrier_init(&shared_state->finished, &shared, jobs);
    return shared_state;
}

int main(int argc, char **argv)
{
    const char *rank = getenv("COLLD_RANK");
    if (argc != 4 || !rank)
        errx(2, "usage: COLLD_JOB=NAME COLLD_RANK=RANK COLLD_SIZE=SIZE many_jobs BUSY IDLE BYTES");
    const uint32_t busy = (uint32_t)strtoul(argv[1], NULL, 10),
                   jobs = busy + (uint32_t)strtoul(argv[2], NULL, 10);
    const size_t count = strtoul(argv[3], NULL, 10) / sizeof(uint32_t);
    struct shared_state *shared_state = shared_state_new(jobs);

    for (uint32_t job = 0; job < jobs; job++) {
        const pid_t child = fork();
        if (child < 0)
            err(EXIT_FAILURE, "fork");
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            be_job(shared_state, job, job < busy, MAX(count, 2));
            return 0;
        }
    }
    for (int status; wait(&status) > 0;)
        if (status)
            return EXIT_FAILURE;
    if (strcmp(rank, "0") == 0)
        printf("%.2f\n", (double)(shared_state->ended - shared_state->began) / MICROSECOND * busy /
                             (double)shared_state->calls);
    return 0;
}
