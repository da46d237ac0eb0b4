/* The daemon as a service: how it starts, whom it trusts, and what it costs. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "proto/base/memfd.h"
#include "proto/board/board.h"
#include "proto/socket/locate.h"
#include "tests/harness/reference.h"
#include "tests/harness/results.h"

static int bind_unix(const char *path, int type)
{
    struct sockaddr_un address;
    const int fd = socket(AF_UNIX, type, 0);
    assert_int_equal(socket_address(path, &address), 0);
    assert_return_code(bind(fd, (struct sockaddr *)&address, sizeof(address)), errno);
    return fd;
}

TEST(a_service_manager_can_pass_the_socket_and_hears_when_it_is_ready)
{
    char notify_path[128], pid[16], news[64] = "";
    cluster_start((struct cluster_options){.nodes = 1, .unstarted = true});
    snprintf(notify_path, sizeof(notify_path), "%s/notify", cluster.directory);
    CLEANUP(close) const int notify = bind_unix(notify_path, SOCK_DGRAM);
    CLEANUP(close) const int listening = bind_unix(cluster.nodes[0].socket, SOCK_STREAM);
    listen(listening, 8);
    struct job *early = job_start("00", check_random_calls, &(int){5});

    const pid_t daemon = child_fork();
    if (daemon == 0) {
        snprintf(pid, sizeof(pid), "%d", getpid());
        setenv("LISTEN_PID", pid, 1);
        setenv("LISTEN_FDS", "1", 1);
        setenv("NOTIFY_SOCKET", notify_path, 1);
        dup2(listening, 3);
        execl(COLLD, COLLD, "--config", cluster.nodes[0].config, "--name", "activated", NULL);
        _exit(127);
    }
    EVENTUALLY(recv(notify, news, sizeof(news) - 1, MSG_DONTWAIT) > 0);
    assert_string_equal(news, "READY=1");
    job_finish(early);

    kill(daemon, SIGTERM);
    assert_int_equal(child_wait(daemon), 0);
    assert_int_equal(access(cluster.nodes[0].socket, F_OK), 0);
    cluster_stop();
}

static int run_second_daemon(const char *socket)
{
    const struct test_node *node = &cluster.nodes[0];
    const pid_t pid = child_fork();
    if (pid == 0) {
        dup2(open(node->log, O_WRONLY | O_APPEND), STDERR_FILENO);
        execl(COLLD, COLLD, "--config", node->config, "--socket", socket, "--name", node->name, NULL);
        _exit(127);
    }
    const int status = child_wait(pid);
    return WEXITSTATUS(status);
}

TEST(a_second_daemon_takes_neither_socket_nor_port)
{
    char other[128];
    cluster_start((struct cluster_options){.nodes = 2});
    snprintf(other, sizeof(other), "%s/other", cluster.directory);

    assert_int_equal(run_second_daemon(cluster.nodes[0].socket), 1);
    assert_true(node_logged(0, "another daemon does"));
    assert_int_equal(run_second_daemon(cluster.nodes[0].config), 1);
    assert_int_equal(run_second_daemon(other), 1);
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
    job_finish(job_start("00", check_random_calls, &(int){5}));
    assert_int_equal(count_tcp_sockets(0), listening);

    job_finish(job_start("01", check_random_calls, &(int){50}));
    const size_t connected = count_tcp_sockets(0);
    assert_true(connected > listening);
    for (int i = 0; i < 5; i++)
        job_finish(job_start("01010101", check_random_calls, &(int){5}));
    assert_true(count_tcp_sockets(0) <= connected);
    cluster_stop();
}

static void time_out_alone(struct rank *rank)
{
    setenv("COLLD_TIMEOUT", "1s", 1);
    CHECK_FAILS(colld_join(rank->job->name, rank->rank, 2, &rank->group), COLLD_ERR_TIMEOUT,
                "rank %d never joined", !rank->rank);
}

TEST(a_peer_with_another_key_is_refused_and_both_logs_say_why)
{
    cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
    node_write_key(1, 'b');
    node_start(0);
    node_start(1);
    job_finish(job_start_unjoined("01", time_out_alone, NULL));
    EVENTUALLY(node_logged(0, "another cluster key") && node_logged(1, "another cluster key"));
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

/* Node 0's ranks use private memory, so that all its resident pages are its own or the board's. */
TEST(the_daemons_memory_does_not_grow_with_the_message)
{
    cluster_start((struct cluster_options){.nodes = 2});
    const long small = peak_kib_after(16 * MIB);
    assert_true(small > 0);
    assert_in_range(peak_kib_after(256 * MIB), 1, small + 16 * KIB);
    cluster_stop();
}

/* The rest speak the socket protocol themselves, as a faulty client might. */

static Pb__Status ask(struct channel *channel, Pb__Request__KindCase kind, void *argument, int passed_fd,
                      int *fd)
{
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = kind;
    Pb__Empty empty = PB__EMPTY__INIT;
    request.attach = argument ? argument : &empty;
    CLEANUP(message_free) Pb__Reply *reply = channel_ask(channel, &request, passed_fd, fd);
    return reply ? reply->result : PB__STATUS__NO_DAEMON;
}

TEST(what_is_no_request_or_no_sealed_memfd_is_refused)
{
    struct channel channel;
    Pb__Region region = PB__REGION__INIT;
    region.id = 1;
    cluster_start((struct cluster_options){.nodes = 1});

    CLEANUP(close)
    const int unsealed = memfd_create("unsealed", MFD_CLOEXEC), sealed = memfd_sealed("sealed", MIB);
    CLEANUP(close) const int file = open(cluster.nodes[0].config, O_RDWR | O_CLOEXEC);
    assert_return_code(ftruncate(unsealed, MIB), errno);
    node_connect(0, &channel);
    assert_int_equal(ask(&channel, PB__REQUEST__KIND_ADD_REGION, &region, sealed, NULL),
                     PB__STATUS__ARGUMENT);
    assert_int_equal(ask(&channel, PB__REQUEST__KIND_ATTACH, NULL, -1, NULL), PB__STATUS__OK);
    assert_int_equal(ask(&channel, PB__REQUEST__KIND_ADD_REGION, &region, unsealed, NULL),
                     PB__STATUS__ARGUMENT);
    assert_int_equal(ask(&channel, PB__REQUEST__KIND_ADD_REGION, &region, file, NULL), PB__STATUS__ARGUMENT);
    assert_int_equal(ask(&channel, PB__REQUEST__KIND_ADD_REGION, &region, sealed, NULL), PB__STATUS__OK);
    assert_int_equal(ask(&channel, PB__REQUEST__KIND__NOT_SET, NULL, -1, NULL), PB__STATUS__ARGUMENT);

    Pb__Request future = PB__REQUEST__INIT;
    future.version = 99;
    CLEANUP(message_free) Pb__Reply *reply = channel_ask(&channel, &future, -1, NULL);
    assert_contains(reply->error, "version 99");

    assert_int_equal(write(channel.fd, "GET / HTTP/1.0\r\n\r\n", 18), 18);
    assert_int_equal(ask(&channel, PB__REQUEST__KIND_STATUS, NULL, -1, NULL), PB__STATUS__NO_DAEMON);
    channel_close(&channel);
    job_finish(job_start("00", check_random_calls, &(int){5}));
    cluster_stop();
}

/* Posts calls that are nearly right, or wholly wrong, over a region of 1 MiB. */
static void scribble(const struct board *board, uint64_t call, uint64_t *state)
{
    struct slot *slot = board_slot(board, 0, call);
    place places[2];
    for (int i = 0; i < 2; i++)
        places[i] = (random_next(state) % 8 ? 1 : random_next(state)) << PLACE_OFFSET_BITS |
                    random_next(state) % (2 * MIB);

    slot->signature =
        signature_make(COLLECTIVE_ALLREDUCE, random_next(state) % (MIB / 4), TYPE_INT32, OP_SUM, 0, 1);
    if (random_next(state) % 4 == 0)
        ((uint8_t *)&slot->signature)[sizeof(uint32_t) + random_next(state) % 12] =
            (uint8_t)random_next(state);
    slot->input = places[0];
    slot->output = places[1];
    store_release(&slot->call, call);
}

TEST(the_daemon_checks_what_it_reads_from_a_board)
{
    struct channel channel;
    struct board board;
    CLEANUP(close) int doorbell = -1, board_fd = -1, sealed = memfd_sealed("sealed", MIB);
    Pb__Region region = PB__REGION__INIT;
    region.id = 1;
    Pb__Join join = PB__JOIN__INIT;
    join.name = "scribbler";
    join.size = 1;
    join.timeout_ms = 60000;

    cluster_start((struct cluster_options){.nodes = 1});
    node_connect(0, &channel);
    assert_int_equal(ask(&channel, PB__REQUEST__KIND_ATTACH, NULL, -1, &doorbell), PB__STATUS__OK);
    assert_int_equal(ask(&channel, PB__REQUEST__KIND_ADD_REGION, &region, sealed, NULL), PB__STATUS__OK);
    assert_int_equal(ask(&channel, PB__REQUEST__KIND_JOIN, &join, -1, &board_fd), PB__STATUS__OK);
    assert_int_equal(board_open(&board, board_fd), 0);

    uint64_t seed = 1, agreed = 0;
    const uint32_t first_handle = 1;
    for (uint64_t call = 1; call <= 500; call++) {
        scribble(&board, call, &seed);
        assert_int_equal(write(doorbell, &first_handle, sizeof(first_handle)), sizeof(first_handle));
        EVENTUALLY(load_acquire(&board_outcome(&board, call)->call) == call);
        agreed += board_outcome(&board, call)->agreed;
    }
    assert_in_range(agreed, 10, 250);

    memset(board.shared, 0xff, board.bytes);
    assert_int_equal(write(doorbell, &first_handle, sizeof(first_handle)), sizeof(first_handle));
    job_finish(job_start("00", check_random_calls, &(int){20}));
    board_close(&board);
    channel_close(&channel);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_service_manager_can_pass_the_socket_and_hears_when_it_is_ready),
        CLUSTER_TEST(a_second_daemon_takes_neither_socket_nor_port),
        CLUSTER_TEST(without_a_cluster_no_port_is_opened),
        CLUSTER_TEST(connections_are_made_on_first_use_and_shared_by_all_jobs),
        CLUSTER_TEST(a_peer_with_another_key_is_refused_and_both_logs_say_why),
        CLUSTER_TEST(the_daemons_memory_does_not_grow_with_the_message),
        CLUSTER_TEST(what_is_no_request_or_no_sealed_memfd_is_refused),
        CLUSTER_TEST(the_daemon_checks_what_it_reads_from_a_board),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
