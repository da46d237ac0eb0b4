/* A job that makes checked calls for as long as its test disturbs the daemons. */
#include "tests/harness/background_job.h"

#include <sys/wait.h>

#include "tests/harness/sample.h"

bool background_job_is_over(const struct rank *rank)
{
    uint64_t over = ((volatile uint64_t *)rank->job->notes)[0];
    CHECK_OK(colld_bcast(rank->group, &over, 1, COLLD_UINT64, 0, NULL));
    rank->job->count += rank->rank == 0;
    return over;
}

static void split_and_leave(const struct rank *rank, uint32_t salt)
{
    colld_group *half;
    uint32_t data[64];
    CHECK_OK(colld_split(rank->group, rank->rank % 2, rank->rank, &half));
    CHECK_OK(pattern_allreduce(half, data, LENGTH(data), salt, true));
    colld_leave(half);
}

void background_job(struct rank *rank)
{
    static const size_t counts[] = {1, 300, 20000, 5, 200000};

    for (uint32_t turn = 0; !background_job_is_over(rank); turn++) {
        const struct call_spec spec = {turn % FUNCTIONS, counts[turn % LENGTH(counts)],
                                       (int)turn % rank->size, turn, false};
        CHECK_OK(sample_run(rank, spec, call_mode_of(turn / 7, rank->rank)));
        if (rank->argument)
            split_and_leave(rank, turn);
    }
}

static bool has_lost_a_rank(const struct job *job)
{
    siginfo_t ended = {0};
    for (int rank = 0; rank < job->size && !ended.si_pid; rank++)
        waitid(P_PID, (id_t)job->pids[rank], &ended, WEXITED | WNOHANG | WNOWAIT);
    return ended.si_pid;
}

void background_job_await(struct job *job)
{
    const int count = job->count + 2;
    EVENTUALLY(job->count >= count || has_lost_a_rank(job));
    assert_false(has_lost_a_rank(job));
}

void background_job_stop(struct job *job)
{
    background_job_await(job);
    job->notes[0] = true;
    job_finish(job);
}
