/* Daemons that stop, or close endpoints, while UCX is still moving their data by itself. */
#include <signal.h>

#include "tests/harness/results.h"

static void exchange_until_loss(struct rank *rank)
{
    const size_t block = 8 * MIB;
    void *src = buffer_new(2 * block, true), *dst = buffer_new(2 * block, true);
    colld_status status;

    for (int call = 0; !(status = colld_alltoall(rank->group, src, dst, block, COLLD_BYTE, NULL)); call++)
        rank->job->count += call == 0;
    CHECK(status == COLLD_ERR_RANK_LOST || status == COLLD_ERR_NO_DAEMON);
}

/* Both the daemon that is stopped and the one that is left must exit cleanly. */
static void stop_in_mid_transfer(const char *settings)
{
    char config[256];
    snprintf(config, sizeof(config), "[rule a]\ncollective = alltoall\nsegment = 2M\ndepth = 4\n%s\n",
             settings);
    cluster_start((struct cluster_options){.nodes = 2, .config = config});

    for (int round = 0; round < 12; round++) {
        struct job *job = job_start("01", exchange_until_loss, NULL);
        job_await(job, 2);
        usleep(1000 + 1700 * round);
        /* In some rounds the other is held up, and finds requests from a peer that has gone. */
        const pid_t other = cluster.nodes[!(round % 2)].pid;
        if (round % 4 < 2)
            kill(other, SIGSTOP);
        usleep(5000);
        node_stop(round % 2);
        kill(other, SIGCONT);
        job_finish(job);
        node_start(round % 2);
    }
    cluster_stop();
}

TEST(both_daemons_outlast_a_stop_in_the_middle_of_gets)
{
    stop_in_mid_transfer("algorithm = get");
}

TEST(both_daemons_outlast_a_stop_in_the_middle_of_puts)
{
    stop_in_mid_transfer("algorithm = put");
}

TEST(both_daemons_outlast_a_stop_in_the_middle_of_a_rendezvous)
{
    stop_in_mid_transfer("rendezvous = 1K");
}

/* With an argument, ranks 0 and 1 wait for the test between their barrier and their alltoall. */
static void exchange_once(struct rank *rank)
{
    void *src = buffer_new(64 * KIB, true), *dst = buffer_new(64 * KIB, true);

    CHECK_OK(colld_set_timeout(rank->group, 30000));
    CHECK_OK(colld_barrier(rank->group, NULL));
    rank->job->count++;
    if (rank->argument && rank->rank < 2)
        job_await(rank->job, 5);
    CHECK_OK(colld_alltoall(rank->group, src, dst, 16 * KIB, COLLD_BYTE, NULL));
}

/* Node 0 is not a neighbour of node 3 in the agreement, so it starts to close their idle link while node 3 is
 * frozen. */
TEST(a_rendezvous_that_waited_behind_a_goodbye_still_arrives)
{
    const char *config = "idle_timeout = 150ms\n[tuning]\nradix = 2\n"
                         "[rule a]\ncollective = alltoall\nalgorithm = pairwise\nrendezvous = 1K\n";
    cluster_start((struct cluster_options){.nodes = 4, .config = config});

    for (int round = 0; round < 6; round++) {
        job_finish(job_start("0123", exchange_once, NULL));
        struct job *job = job_start("0123", exchange_once, &round);
        job_await(job, 4);
        usleep(20000);
        kill(cluster.nodes[3].pid, SIGSTOP);
        usleep(400000);
        job->count++;
        usleep(50000);
        kill(cluster.nodes[3].pid, SIGCONT);
        job_finish(job);
    }
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(both_daemons_outlast_a_stop_in_the_middle_of_gets),
        CLUSTER_TEST(both_daemons_outlast_a_stop_in_the_middle_of_puts),
        CLUSTER_TEST(both_daemons_outlast_a_stop_in_the_middle_of_a_rendezvous),
        CLUSTER_TEST(a_rendezvous_that_waited_behind_a_goodbye_still_arrives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
