/* Daemons on hosts of their own, with real links between them. This runs inside a lab. */
#include <signal.h>

#include "tests/harness/background_job.h"
#include "tests/harness/results.h"
#include "tests/harness/shell.h"

TEST(sizes_to_64_mib_are_right_across_hosts)
{
    run_job("01", true, check_sizes, &(size_t){64 * MIB});
    run_job("00001111", true, check_sizes, &(size_t){64 * MIB});
    run_job("2010212", true, check_sizes, &(size_t){64 * MIB});
}

TEST(nodes_can_be_listed_by_ipv6_on_devices_that_have_both_kinds)
{
    cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
    for (int node = 0; node < 2; node++) {
        char script[512];
        snprintf(
            script, sizeof(script),
            "ip -netns host%d address add fd00::%d/64 dev lan0 nodad && sed -i 's/nodes =.*/nodes = [fd00::1] [fd00::2]/' %s",
            node + 1, node + 1, cluster.nodes[node].config);
        run_shell(script);
        node_start(node);
    }
    job_finish(job_start("01", check_random_calls, &(int){30}));
    cluster_stop();
}

/* As Docker makes one. It sorts before the routed device, and its address is lower. */
TEST(a_bridge_with_the_same_address_on_every_host_is_not_picked)
{
    run_shell(
        "for host in host1 host2; do ip -netns $host link add docker0 up type bridge && "
        "ip -netns $host link add container up master docker0 type veth && ip -netns $host link set veth0 up && "
        "ip -netns $host address add 10.0.0.1/24 dev docker0 || exit; done");
    cluster_start((struct cluster_options){.nodes = 2});
    job_finish(job_start("01", check_random_calls, &(int){30}));
    for (int node = 0; node < 2; node++) {
        CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_PEERS);
        assert_int_equal(reply->peers->peers[0]->n_links, 1);
        assert_string_equal(reply->peers->peers[0]->links[0]->transports, "tcp/lan0");
    }
    cluster_stop();
    run_shell("for host in host1 host2; do ip -netns $host link delete docker0 || exit; done");
}

static void sum_128_mib(struct rank *rank)
{
    uint32_t *data = buffer_new(128 * MIB, rank->rank % 2);
    CHECK_OK(pattern_allreduce(rank->group, data, 128 * MIB / sizeof(*data), 1, rank->rank < 2));
    buffer_free(data, rank->rank % 2);
}

/* The ranks have the first of these as their /dev/shm, and the daemon has the second. */
#define SHM "/dev/shm /run/lab/host1/shm"

TEST(a_call_may_be_larger_than_dev_shm)
{
    run_shell("for shm in " SHM "; do mount -n -t tmpfs -o size=64M small $shm || exit; done");
    run_job("0000", true, sum_128_mib, NULL);
    run_shell("umount -n " SHM);
}

TEST(ranks_that_are_killed_in_mid_call_leave_no_file)
{
    const struct loss_case loss_case = {MIB, .shared = true, .blocking = true};
    run_shell("mount -n -t tmpfs empty /dev/shm");
    cluster_start((struct cluster_options){.nodes = 2});
    for (int i = 0; i < 20; i++) {
        struct job *job = job_start(i % 2 ? "01" : "00", check_until_loss, &loss_case);
        job_await(job, 2);
        kill(job->pids[1], SIGSTOP);
        job_kill_rank(job, 0);
        job_kill_rank(job, 1);
        job_finish(job);
    }
    EVENTUALLY(node_is_idle(0) && node_is_idle(1));
    run_shell(
        "! find /dev/shm /run/colld /run/lab/host*/shm /run/lab/host*/colld -mindepth 1 | grep . && umount -n /dev/shm");
    cluster_stop();
}

static void hear_of_the_other_side(struct rank *rank)
{
    uint32_t *data = buffer_new(4 * MIB, true);
    colld_status status;
    for (uint32_t salt = 0; !(status = pattern_allreduce(rank->group, data, MIB, salt, true)); salt++)
        rank->job->count += salt == 0;
    CHECK(status == COLLD_ERR_RANK_LOST && last_error_names(rank->job, !rank->rank));
}

TEST(a_pulled_cable_fails_both_sides_and_needs_no_restart)
{
    cluster_start((struct cluster_options){.nodes = 2, .peer_timeout = "3s"});
    struct job *job = job_start("01", hear_of_the_other_side, NULL);
    job_await(job, 2);
    run_shell("ip link set host2 down");
    job_finish(job);
    EVENTUALLY(node_is_idle(0) && node_is_idle(1));

    run_shell("ip link set host2 up");
    job_finish(job_start("01", check_random_calls, &(int){30}));
    cluster_stop();
}

/* On a slow link, sends are still under way when the peer dies. */
TEST(a_daemon_survives_a_peer_that_dies_on_a_saturated_link)
{
    run_shell("\"$LAB\" shape host1 400mbit && \"$LAB\" shape host2 400mbit");
    cluster_start((struct cluster_options){.nodes = 2});

    for (int i = 0; i < 8; i++) {
        const struct loss_case loss_case = {MIB, .shared = true, .victim = i % 2,
                                            .with_its_daemon = i / 2 % 2};
        struct job *job = job_start("01", check_until_loss, &loss_case);
        job_await(job, 2);
        usleep(20000 + 5000 * i);
        if (loss_case.with_its_daemon)
            node_kill(loss_case.victim);
        else
            job_kill_rank(job, loss_case.victim);
        job_finish(job);
        if (loss_case.with_its_daemon)
            node_start(loss_case.victim);
    }
    cluster_stop();
}

TEST(restarts_do_not_use_the_data_ports_up)
{
    cluster_start(
        (struct cluster_options){.nodes = 2, .managed = true, .config = "data_ports = 7471-7474\n"});
    struct job *job = job_start("01", background_job, NULL);
    for (int i = 0; i < 10; i++) {
        background_job_await(job);
        node_restart(i % 2, SIGTERM);
    }
    background_job_stop(job);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(restarts_do_not_use_the_data_ports_up),
        CLUSTER_TEST(sizes_to_64_mib_are_right_across_hosts),
        CLUSTER_TEST(nodes_can_be_listed_by_ipv6_on_devices_that_have_both_kinds),
        CLUSTER_TEST(a_bridge_with_the_same_address_on_every_host_is_not_picked),
        CLUSTER_TEST(a_call_may_be_larger_than_dev_shm),
        CLUSTER_TEST(ranks_that_are_killed_in_mid_call_leave_no_file),
        CLUSTER_TEST(a_pulled_cable_fails_both_sides_and_needs_no_restart),
        CLUSTER_TEST(a_daemon_survives_a_peer_that_dies_on_a_saturated_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
