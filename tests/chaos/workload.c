/* Starts and observes a workload. */
#include "tests/chaos/workload.h"

#include <sys/mman.h>
#include <sys/wait.h>

#define RANKS_WHERE(workload, condition) \
    ({ \
        rank_set found = 0; \
        EACH(rank, (workload)->all) { \
            const struct rank_state *rank_state = &(workload)->control.rank_states[rank]; \
            found |= (rank_set)(condition) << rank; \
        } \
        found; \
    })

bool a_child_has_ended(void)
{
    siginfo_t child = {0};
    waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT);
    if (!child.si_pid)
        return false;

    const char *what = "rank";
    for (int node = 0; node < HOSTS; node++)
        if (cluster.nodes[node].pid == child.si_pid)
            what = "daemon";
    fprintf(stderr, "the %s with pid %d has ended, with %s %d\n", what, child.si_pid,
            child.si_code == CLD_EXITED ? "status" : "signal", child.si_status);
    return true;
}

static void draw_layout(char *layout, size_t hosts, uint64_t *state)
{
    const size_t fewest = MAX(hosts, 2), size = fewest + random_below(state, WORKLOAD_RANKS_MAX + 1 - fewest);
    const size_t first = random_below(state, HOSTS);

    for (size_t rank = 0; rank < size; rank++) {
        const size_t host = first + (rank < hosts ? rank : random_below(state, hosts));
        const size_t other = random_below(state, rank + 1);
        layout[rank] = layout[other];
        layout[other] = (char)('0' + host % HOSTS);
    }
}

struct workload *workload_start(int hosts, uint64_t *state)
{
    char layout[WORKLOAD_RANKS_MAX + 1] = "";
    draw_layout(layout, (size_t)hosts, state);

    struct workload *workload =
        mmap(NULL, sizeof(*workload), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(workload, MAP_FAILED);
    workload->all = workload->alive = (1U << strlen(layout)) - 1;
    workload->control.seed = random_next(state);
    workload->control.timeout_ms = -1;
    sem_init(&workload->control.release, true, 0);
    EACH(rank, workload->all) {
        workload->control.rank_states[rank].members = workload->all;
        sem_init(&workload->control.rank_states[rank].abort, true, 0);
    }
    workload->job = job_start(layout, run_chaos_rank, &workload->control);
    return workload;
}

void workload_finish(struct workload *workload)
{
    EACH(rank, workload->alive)
        sem_post(&workload->control.release);
    job_finish(workload->job);
    munmap(workload, sizeof(*workload));
}

void workload_print(const struct workload *workload)
{
    fprintf(stderr, "%s:\n", workload->job->name);
    EACH(rank, workload->all) {
        const struct rank_state *rank_state = &workload->control.rank_states[rank];
        const char *state = rank_state->done           ? "done"
                            : rank_state->call_seq % 2 ? "in a call"
                                                       : "between calls";
        fprintf(stderr, "  %s: %s, %ju rounds, %d shrinks to %#x, status %d %s\n",
                job_rank_name(workload->job, rank), workload->alive >> rank & 1 ? state : "killed",
                (uintmax_t)rank_state->rounds, rank_state->shrinks, rank_state->members, rank_state->failure,
                rank_state->message);
    }
}

void workload_kill(struct workload *workload, int rank)
{
    workload->alive &= ~(1U << rank);
    job_kill_rank(workload->job, rank);
}

rank_set workload_on(const struct workload *workload, int node)
{
    rank_set found = 0;
    EACH(rank, workload->all)
        found |= (rank_set)(workload->job->nodes[rank] == node) << rank;
    return found;
}

rank_set workload_in_call(const struct workload *workload)
{
    return RANKS_WHERE(workload, rank_state->call_seq % 2);
}

rank_set workload_failed(const struct workload *workload)
{
    return RANKS_WHERE(workload, rank_state->failure != COLLD_OK);
}

rank_set workload_done(const struct workload *workload)
{
    return RANKS_WHERE(workload, rank_state->done);
}

rank_set workload_progressed(const struct workload *workload)
{
    return RANKS_WHERE(workload, rank_state->rounds >= workload->checkpoints[rank] + 2);
}

void workload_checkpoint(struct workload *workload)
{
    EACH(rank, workload->all)
        workload->checkpoints[rank] = workload->control.rank_states[rank].rounds;
}
