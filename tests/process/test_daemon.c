/* The daemon as a service: how it starts, and what it costs. */
#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/xattr.h>

#include "tests/harness/results.h"

TEST(a_service_manager_can_pass_the_socket_and_hears_when_it_is_ready)
{
    cluster_start((struct cluster_options){.nodes = 1, .managed = true});
    struct manager *manager = cluster.nodes[0].manager;
    EVENTUALLY(manager->starts == 1);
    manager->holds_back = true;
    kill(manager->daemon, SIGTERM);
    EVENTUALLY(!manager->daemon);

    struct channel early;
    assert_true(node_connect(0, &early) >= 0);
    manager->holds_back = false;
    assert_int_equal(channel_request(&early, PB__REQUEST__KIND_ATTACH, NULL, -1, NULL), PB__STATUS__OK);
    EVENTUALLY(manager->starts == 2);
    channel_close(&early);
    cluster_stop();
}

TEST(a_second_daemon_takes_neither_socket_nor_port)
{
    char other[128];
    cluster_start((struct cluster_options){.nodes = 2});
    snprintf(other, sizeof(other), "%s/other", cluster.directory);

    assert_int_equal(node_run(0, "--socket", cluster.nodes[0].socket), 1);
    assert_true(node_logged(0, "another daemon does"));
    assert_int_equal(node_run(0, "--socket", cluster.nodes[0].config), 1);
    assert_true(node_logged(0, "a file that is no socket"));
    assert_int_equal(node_run(0, "--socket", other), 1);
    assert_true(node_logged(0, "Address already in use"));
    job_finish(job_start("01", check_random_calls, &(int){5}));
    cluster_stop();
}

static size_t count_tcp_sockets(int node)
{
    char pattern[32], target[64];
    glob_t found;
    size_t count = 0;
    snprintf(pattern, sizeof(pattern), "/proc/%d/fd/*", cluster.nodes[node].pid);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const ssize_t length = getxattr(found.gl_pathv[i], "system.sockprotoname", target, sizeof(target));
        count += length >= 3 && memcmp(target, "TCP", 3) == 0;
    }
    globfree(&found);
    return count;
}

TEST(without_a_cluster_no_port_is_opened)
{
    cluster_start((struct cluster_options){.nodes = 1});
    job_finish(job_start("00", check_random_calls, &(int){5}));
    assert_int_equal(count_tcp_sockets(0), 0);
    cluster_stop();
}

TEST(connections_are_made_on_first_use_and_shared_by_all_jobs)
{
    cluster_start((struct cluster_options){.nodes = 2});
    const size_t listening = count_tcp_sockets(0);
    job_finish(job_start("0", check_random_calls, &(int){5}));
    assert_int_equal(count_tcp_sockets(0), listening);

    job_finish(job_start("01", check_random_calls, &(int){50}));
    const size_t connected = count_tcp_sockets(0);
    assert_true(connected > listening);
    for (int i = 0; i < 5; i++)
        job_finish(job_start("01010101", check_random_calls, &(int){5}));
    assert_true(count_tcp_sockets(0) <= connected);
    cluster_stop();
}

static void sum_bytes(struct rank *rank)
{
    const size_t bytes = *(const size_t *)rank->argument;
    uint32_t *data = buffer_new(bytes, rank->rank % 2);
    CHECK_OK(pattern_allreduce(rank->group, data, bytes / sizeof(*data), 1, true));
    buffer_free(data, rank->rank % 2);
}

static long peak_kib_after(size_t bytes)
{
    char path[32], line[128];
    long kib = 0;
    job_finish(job_start("0101", sum_bytes, &bytes));

    snprintf(path, sizeof(path), "/proc/%d/status", cluster.nodes[0].pid);
    FILE *status = fopen(path, "re");
    while (fgets(line, sizeof(line), status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            kib = strtol(line + 6, NULL, 10);
    fclose(status);
    return kib;
}

/* Node 0's ranks use private memory, so that all its resident pages are its own or the shared segment's. */
TEST(the_daemons_memory_does_not_grow_with_the_message)
{
    cluster_start((struct cluster_options){.nodes = 2});
    const long small = peak_kib_after(16 * MIB);
    assert_true(small > 0);
    assert_in_range(peak_kib_after(256 * MIB), 1, small + 16 * KIB);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_service_manager_can_pass_the_socket_and_hears_when_it_is_ready),
        CLUSTER_TEST(a_second_daemon_takes_neither_socket_nor_port),
        CLUSTER_TEST(without_a_cluster_no_port_is_opened),
        CLUSTER_TEST(connections_are_made_on_first_use_and_shared_by_all_jobs),
        CLUSTER_TEST(the_daemons_memory_does_not_grow_with_the_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
