/* Hosts with two network devices each. This runs inside a lab. */
#include "tests/harness/background_job.h"
#include "tests/harness/forcing.h"
#include "tests/harness/results.h"
#include "tests/harness/shell.h"

#define BOTH "devices = lan0, lan1\n"

/* From node 0 to node 1. Zeros until both links have been reported. */
struct traffic {
    uint64_t sent[2];
    uint32_t weights[2];
};

static struct traffic traffic(void)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(0, PB__REQUEST__KIND_PEERS);
    const Pb__PeerInfo *peer = reply->peers->peers[0];
    struct traffic traffic = {0};

    for (size_t rail = 0; rail < 2 && peer->n_links == 2; rail++) {
        assert_string_equal(peer->links[rail]->device, rail ? "lan1" : "lan0");
        assert_string_equal(peer->links[rail]->transports, rail ? "tcp/lan1" : "tcp/lan0");
        traffic.sent[rail] = peer->links[rail]->sent_bytes;
        traffic.weights[rail] = peer->links[rail]->weight;
    }
    return traffic;
}

TEST(every_algorithm_is_right_over_two_rails)
{
    for (unsigned turn = 0; turn < forcing_turns(); turn++) {
        CLEANUP(free) char *rules = forcing_rules(turn, turn), *config = NULL;
        assert_true(asprintf(&config, BOTH "[daemon]\nworkers = 2\n%s", rules) > 0);
        run_job_with("0121", (struct cluster_options){.config = config}, check_random_calls, &(int){100});
    }
}

TEST(a_node_with_one_rail_works_with_nodes_that_have_two)
{
    cluster_start((struct cluster_options){.nodes = 3, .node_configs = {BOTH, "", BOTH}});
    job_finish(job_start("012", check_random_calls, &(int){100}));
    cluster_stop();
}

static void join_promptly(struct rank *rank)
{
    setenv("COLLD_TIMEOUT", "20s", 1);
    CHECK_OK(colld_join(rank->job->name, rank->rank, rank->size, &rank->group));
    check_random_calls(rank);
}

TEST(data_may_take_other_devices_than_the_one_that_has_the_nodes_address)
{
    const char *const configs[] = {"devices = lan1\n", "devices = lan1, lan0\n"};
    for (size_t i = 0; i < LENGTH(configs); i++) {
        cluster_start((struct cluster_options){.nodes = 2, .config = configs[i]});
        job_finish(job_start_unjoined("01", join_promptly, &(int){30}));
        CLEANUP(message_free) Pb__Reply *reply = node_ask(0, PB__REQUEST__KIND_PEERS);
        assert_string_equal(reply->peers->peers[0]->links[0]->transports, "tcp/lan1");
        cluster_stop();
    }
}

TEST(a_job_on_two_rails_outlives_restarts)
{
    cluster_start((struct cluster_options){.nodes = 3, .managed = true, .config = BOTH});
    struct job *job = job_start("012", background_job, NULL);
    for (int i = 0; i < 8; i++) {
        background_job_await(job);
        node_restart(i / 2 % 3, SIGTERM);
    }
    background_job_stop(job);
    cluster_stop();
}

struct broadcasts {
    size_t bytes;
    uint32_t times;
};

static void broadcast(struct rank *rank)
{
    const struct broadcasts *what = rank->argument;
    const size_t count = what->bytes / sizeof(uint32_t);
    uint32_t *data = buffer_new(what->bytes, true);

    for (uint32_t salt = 0; salt < what->times; salt++) {
        pattern_fill(data, count, rank->rank, salt);
        CHECK_OK(colld_bcast(rank->group, data, count, COLLD_UINT32, 0, NULL));
        CHECK(pattern_is_summed(data, count, 1, salt));
    }
}

/* The very first message takes whichever rail answers first. */
static void broadcast_once_both_answer(struct rank *rank)
{
    CHECK_OK(colld_barrier(rank->group, NULL));
    usleep(500000);
    broadcast(rank);
}

TEST(small_messages_keep_to_the_first_rail)
{
    cluster_start((struct cluster_options){.nodes = 2, .config = BOTH});
    job_finish(job_start("01", broadcast_once_both_answer, &(struct broadcasts){1000, 100}));
    EVENTUALLY(traffic().sent[0] >= 100000);
    assert_in_range(traffic().sent[1], 0, 999);
    cluster_stop();
}

/* The links are slow enough for the shaping, and not this machine's load, to decide. */
TEST(the_faster_rail_carries_more_whichever_it_is)
{
    for (int fast = 0; fast < 2; fast++) {
        char command[128];
        snprintf(command, sizeof(command), "$LAB shape host1 80mbit lan%d && $LAB shape host1 10mbit lan%d",
                 fast, !fast);
        run_shell(command);
        cluster_start((struct cluster_options){.nodes = 2, .config = BOTH});
        job_finish(job_start("01", broadcast, &(struct broadcasts){12 * MIB, 1}));

        EVENTUALLY(traffic().sent[0] + traffic().sent[1] >= 12 * MIB);
        const struct traffic seen = traffic();
        assert_true(seen.sent[!fast] > 0 && seen.sent[fast] > 2 * seen.sent[!fast]);
        assert_true(seen.weights[fast] > seen.weights[!fast]);
        cluster_stop();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_job_on_two_rails_outlives_restarts),
        CLUSTER_TEST(every_algorithm_is_right_over_two_rails),
        CLUSTER_TEST(a_node_with_one_rail_works_with_nodes_that_have_two),
        CLUSTER_TEST(data_may_take_other_devices_than_the_one_that_has_the_nodes_address),
        CLUSTER_TEST(small_messages_keep_to_the_first_rail),
        CLUSTER_TEST(the_faster_rail_carries_more_whichever_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
