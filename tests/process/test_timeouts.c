/* Waits that time out because a rank or a daemon is silent, and whom their errors name. */
#include <signal.h>
#include <sys/mman.h>

#include "tests/harness/results.h"
#include "tests/harness/survival.h"

struct delay {
    size_t count;
    int late_rank;
    bool in_mid_call;
    int rank_with_timeout; /* the one rank that has a timeout, or -1 for all */
};

static struct job *own_job;

static void stop_here(UNUSED int signal)
{
    own_job->count++;
    for (;;)
        raise(SIGSTOP);
}

/* A blocking call streams private memory, so this stops when it comes to the middle of its buffer. */
static void stop_in_mid_call(const struct rank *rank, size_t count)
{
    const size_t bytes = count * sizeof(uint32_t);
    char *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED && mprotect(data + bytes / 2, bytes / 2, PROT_NONE) == 0);
    signal(SIGSEGV, stop_here);
    colld_allreduce(rank->group, data, data, count, COLLD_UINT32, COLLD_SUM, NULL);
    rank_fail(__FILE__, __LINE__, "the late rank has stopped");
}

/* No timeout runs until all the other ranks have posted, so only the chosen rank is late. */
static void wait_for_the_late_rank(struct rank *rank)
{
    const struct delay *delay = rank->argument;
    own_job = rank->job;
    if (rank->rank == delay->late_rank && delay->in_mid_call)
        stop_in_mid_call(rank, delay->count);
    if (rank->rank == delay->late_rank)
        stop_here(0);

    uint32_t *data = buffer_new(delay->count * sizeof(*data), true);
    colld_request *request;
    CHECK_OK(colld_allreduce(rank->group, data, data, delay->count, COLLD_UINT32, COLLD_SUM, &request));
    rank->job->count++;
    job_await(rank->job, rank->size);

    if (delay->rank_with_timeout < 0 || delay->rank_with_timeout == rank->rank)
        CHECK_OK(colld_set_timeout(rank->group, 100));
    CHECK(colld_wait(request, -1) == COLLD_ERR_TIMEOUT && last_error_names(rank->job, delay->late_rank));
    CHECK(colld_barrier(rank->group, NULL) == COLLD_ERR_TIMEOUT &&
          last_error_names(rank->job, delay->late_rank));
}

/* With a radix of 2, most of these nodes are not neighbours. */
static void delay_each_rank(size_t count, bool in_mid_call)
{
    const char *const layouts[] = {"000", "012340"};
    cluster_start((struct cluster_options){.nodes = 5, .config = "[tuning]\nradix = 2\n"});
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        const int size = (int)strlen(layouts[i]);
        for (int late_rank = 0; late_rank < size; late_rank++) {
            const struct delay delay = {count, late_rank, in_mid_call,
                                        late_rank % 3 ? (late_rank + 2) % size : -1};
            fprintf(stderr, "layout %s, late rank %d, rank with a timeout %d\n", layouts[i], late_rank,
                    delay.rank_with_timeout);
            struct job *job = job_start(layouts[i], wait_for_the_late_rank, &delay);
            for (int rank = 0; rank < size; rank++)
                if (rank != late_rank)
                    job_finish_rank(job, rank);
            job_kill_rank(job, late_rank);
            job_finish(job);
        }
    }
    cluster_stop();
}

TEST(a_timeout_names_the_rank_that_never_came_on_every_node)
{
    delay_each_rank(2, false);
}

TEST(a_timeout_names_the_rank_that_stopped_in_mid_call_on_every_node)
{
    delay_each_rank(2 * MIB, true);
}

/* Rank 0 never calls. Ranks 1 and 2 are on the frozen node, and wait in different ways. */
static void wait_beside_a_frozen_daemon(struct rank *rank)
{
    colld_request *request = NULL;
    if (rank->rank == 2)
        CHECK_OK(colld_barrier(rank->group, &request));
    rank->job->count++;
    if (rank->rank == 0)
        pause();

    const colld_status status = request ? colld_wait(request, -1) : colld_barrier(rank->group, NULL);
    CHECK_FAILS(status, COLLD_ERR_NO_DAEMON, "%s", cluster.nodes[1].name);
    colld_leave(TAKE(rank->group));
}

TEST(ranks_hear_that_their_own_daemon_is_frozen_and_it_serves_again_when_it_thaws)
{
    cluster_start((struct cluster_options){.nodes = 2, .peer_timeout = "2s"});
    struct job *jobs[] = {job_start("011", wait_beside_a_frozen_daemon, NULL),
                          job_start("111", wait_beside_a_frozen_daemon, NULL)};
    for (size_t i = 0; i < LENGTH(jobs); i++)
        job_await(jobs[i], 3);

    kill(cluster.nodes[1].pid, SIGSTOP);
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        job_finish_rank(jobs[i], 1);
        job_finish_rank(jobs[i], 2);
        job_kill_rank(jobs[i], 0);
        job_finish(jobs[i]);
    }
    kill(cluster.nodes[1].pid, SIGCONT);
    EVENTUALLY(node_is_idle(0) && node_is_idle(1));
    job_finish(job_start("011", check_random_calls, &(int){20}));
    cluster_stop();
}

static void come_late(struct rank *rank)
{
    if (rank->rank == 0)
        sleep(5);
    check_members(rank, job_ranks(rank->job));
}

TEST(a_daemon_that_only_has_nothing_to_do_is_not_taken_for_frozen)
{
    cluster_start((struct cluster_options){.nodes = 2, .peer_timeout = "2s"});
    jobs_at_once("00 01", come_late, NULL);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_timeout_names_the_rank_that_never_came_on_every_node),
        CLUSTER_TEST(a_timeout_names_the_rank_that_stopped_in_mid_call_on_every_node),
        CLUSTER_TEST(ranks_hear_that_their_own_daemon_is_frozen_and_it_serves_again_when_it_thaws),
        CLUSTER_TEST(a_daemon_that_only_has_nothing_to_do_is_not_taken_for_frozen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
