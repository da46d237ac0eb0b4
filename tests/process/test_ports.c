/* With no firewall, UCX reads nothing from a TCP connection until its other end has proved the cluster's
 * key. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "daemon/transport/host/ucx.h"
#include "daemon/transport/ports/handshake.h"
#include "daemon/util/log.h"
#include "tests/harness/results.h"
#include "tests/process/socket_logger.h"

/* Of a daemon with one worker: two listeners, and the TCP transport of each. */
#define PORTS 4
#define FLOOD 1000

static uint16_t ports[PORTS];
static struct identity with_key = {.name = "friend"}, with_other_key = {.name = "stranger"};

uint32_t ucx_release(void)
{
    char *minor;
    const unsigned long major = strtoul(UCX_VERSION, &minor, 10);
    return (uint32_t)(major << 16 | strtoul(minor + 1, NULL, 10));
}

static void find_ports(void)
{
    char line[512];
    size_t count = 0;
    FILE *log = fopen(cluster.nodes[0].log, "re");
    assert_non_null(log);
    while (fgets(line, sizeof(line), log))
        if (strncmp(line, LOGGED_LISTEN, strlen(LOGGED_LISTEN)) == 0 && count++ < PORTS)
            ports[count - 1] = (uint16_t)strtoul(line + strlen(LOGGED_LISTEN), NULL, 10);
    fclose(log);
    assert_int_equal(count, PORTS);
}

static void start_with_socket_logger(void)
{
    setenv("LD_PRELOAD", SOCKET_LOGGER, 1);
    node_start(0);
    unsetenv("LD_PRELOAD");
    find_ports();
}

static void start_cluster(void)
{
    cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
    start_with_socket_logger();
    node_start(1);
}

static struct sockaddr_in local_end(int fd)
{
    struct sockaddr_in end = {0};
    getsockname(fd, (struct sockaddr *)&end, &(socklen_t){sizeof(end)});
    return end;
}

/* `port` is in network order, or 0 for any. */
static int bound_socket(in_port_t port)
{
    const struct sockaddr_in own = {AF_INET, port, {inet_addr(TEST_HOST)}, {0}};
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = true}, sizeof(struct linger));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int));
    assert_return_code(bind(fd, (const struct sockaddr *)&own, sizeof(own)), errno);
    return fd;
}

static int call_from(in_port_t own_port, uint16_t port)
{
    const struct sockaddr_in daemon = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    const int fd = bound_socket(own_port);
    assert_true(connect(fd, (const struct sockaddr *)&daemon, sizeof(daemon)) == 0 || errno == ECONNRESET);
    return fd;
}

static int call(uint16_t port)
{
    return call_from(0, port);
}

/* Far sooner than the cluster's peer_timeout. */
static void await(int fd, short events)
{
    assert_int_equal(poll(&(struct pollfd){fd, events, 0}, 1, 20 * 1000), 1);
}

static void send_to_ucx(int fd, size_t length)
{
    char bytes[512];
    send(fd, memset(bytes, TEST_BYTE, sizeof(bytes)), length, MSG_NOSIGNAL);
}

static enum handshake_state shake_hands(struct handshake *handshake)
{
    enum handshake_state state;
    while ((state = handshake_advance(handshake)) == HANDSHAKE_WAITING)
        await(handshake->fd, POLLIN);
    return state;
}

static void expect_hang_up(int fd)
{
    await(fd, POLLRDHUP);
    close(fd);
}

/* A job shows that UCX has had its turn to read. */
static void expect_nothing_read(void)
{
    job_finish(job_start("01", check_random_calls, &(int){3}));
    assert_false(node_logged(0, LOGGED_UCX_READ));
    cluster_stop();
}

TEST(a_caller_with_the_key_reaches_ucx_at_every_port)
{
    for (size_t i = 0; i < PORTS; i++) {
        struct handshake handshake;
        cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
        start_with_socket_logger();
        CLEANUP(close) const int fd = call(ports[i]);
        handshake_begin(&handshake, &with_key, fd, DIALLER);
        assert_int_equal(shake_hands(&handshake), HANDSHAKE_PROVED);
        send_to_ucx(fd, 1);
        EVENTUALLY(node_logged(0, LOGGED_UCX_READ));
        cluster_stop();
    }
}

TEST(a_caller_that_sends_other_bytes_or_none_is_hung_up_on)
{
    const size_t lengths[] = {0, 1, 8, 512};
    int callers[PORTS][LENGTH(lengths)];

    start_cluster();
    for (size_t i = 0; i < PORTS; i++)
        for (size_t length = 0; length < LENGTH(lengths); length++)
            send_to_ucx(callers[i][length] = call(ports[i]), lengths[length]);
    for (size_t i = 0; i < PORTS; i++)
        for (size_t length = 0; length < LENGTH(lengths); length++)
            expect_hang_up(callers[i][length]);
    assert_true(node_logged(0, "refusing a connection with " TEST_HOST));
    expect_nothing_read();
}

TEST(a_caller_with_another_key_is_told_so_and_hung_up_on)
{
    start_cluster();
    for (size_t i = 0; i < PORTS; i++) {
        struct handshake handshake;
        handshake_begin(&handshake, &with_other_key, call(ports[i]), DIALLER);
        assert_int_equal(shake_hands(&handshake), HANDSHAKE_REFUSED);
        assert_contains(handshake.refusal, "another cluster key");
        send_to_ucx(handshake.fd, 512);
        expect_hang_up(handshake.fd);
    }
    assert_true(node_logged(0, "refusing node stranger: it has another cluster key"));
    expect_nothing_read();
}

/* What a dialler has sent in a handshake. */
struct recording {
    uint8_t bytes[2][sizeof(struct greeting) + HANDSHAKE_TAG_BYTES];
    ssize_t lengths[2];
};

/* Runs a handshake that is bound to the connection `claimed`, but sends its bytes over `used`. */
static enum handshake_state carry_handshake(int claimed, int used, struct recording *recording)
{
    struct handshake handshake;
    uint8_t answer[sizeof(handshake.inbox)];
    int tap[2];
    assert_return_code(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, tap), errno);
    handshake_begin(&handshake, &with_key, claimed, DIALLER);
    handshake.fd = tap[0];

    enum handshake_state state;
    for (size_t i = 0; (state = handshake_advance(&handshake)) == HANDSHAKE_WAITING; i++) {
        assert_in_range(i, 0, 1);
        recording->lengths[i] = read(tap[1], recording->bytes[i], sizeof(recording->bytes[i]));
        send(used, recording->bytes[i], (size_t)recording->lengths[i], MSG_NOSIGNAL);
        const ssize_t length = recv(used, answer, (size_t)recording->lengths[i], MSG_WAITALL);
        assert_int_equal(write(tap[1], answer, (size_t)length), length);
    }
    close(tap[0]);
    close(tap[1]);
    return state;
}

TEST(a_recorded_proof_opens_no_other_connection_even_from_the_same_port)
{
    start_cluster();
    for (size_t i = 0; i < 2 * (size_t)PORTS; i++) {
        struct recording recording;
        const int original = call(ports[i / 2]);
        const in_port_t own_port = local_end(original).sin_port;
        assert_int_equal(carry_handshake(original, original, &recording), HANDSHAKE_PROVED);
        close(original);

        const int replay = call_from(i % 2 ? own_port : 0, ports[i / 2]);
        for (size_t message = 0; message < LENGTH(recording.bytes); message++)
            send(replay, recording.bytes[message], (size_t)recording.lengths[message], MSG_NOSIGNAL);
        send_to_ucx(replay, 512);
        expect_hang_up(replay);
    }
    expect_nothing_read();
}

TEST(a_proof_that_is_passed_on_from_another_connection_opens_nothing)
{
    start_cluster();
    for (size_t i = 0; i < PORTS; i++) {
        CLEANUP(close) const int claimed = call(ports[i]);
        const int used = call(ports[i]);
        assert_int_equal(carry_handshake(claimed, used, &(struct recording){0}), HANDSHAKE_REFUSED);
        send_to_ucx(used, 512);
        expect_hang_up(used);
    }
    expect_nothing_read();
}

static bool peers_says(const char *why)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(0, PB__REQUEST__KIND_PEERS);
    return strcmp(reply->peers->peers[0]->error, why) == 0;
}

/* Makes node 0 dial the test as if it were node 1. Returns the listening socket. */
static int impersonate_peer(void)
{
    const int listener = bound_socket(0);
    assert_return_code(listen(listener, SOMAXCONN), errno);
    cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
    snprintf(cluster.nodes[1].name, sizeof(cluster.nodes[1].name), TEST_HOST ":%u",
             ntohs(local_end(listener).sin_port));
    node_configure(0, (struct cluster_options){.config = "preconnect = yes\n"});
    start_with_socket_logger();
    return listener;
}

static int answer(int listener)
{
    await(listener, POLLIN);
    const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    await(fd, POLLIN);
    return fd;
}

TEST(whatever_answers_at_a_peers_port_must_prove_the_key_too)
{
    for (int speaks_protocol = 0; speaks_protocol < 2; speaks_protocol++) {
        struct handshake handshake;
        CLEANUP(close) const int listener = impersonate_peer();
        handshake_begin(&handshake, &with_other_key, answer(listener), ACCEPTOR);
        if (speaks_protocol)
            assert_int_equal(shake_hands(&handshake), HANDSHAKE_REFUSED);
        send_to_ucx(handshake.fd, 512);
        expect_hang_up(handshake.fd);

        EVENTUALLY(peers_says(speaks_protocol ? "it has another cluster key"
                                              : "it does not speak colld's protocol"));
        assert_false(node_logged(0, LOGGED_UCX_READ));
        cluster_stop();
    }
}

TEST(a_dial_that_is_hung_up_on_in_its_handshake_is_made_again)
{
    struct handshake handshake;
    CLEANUP(close) const int listener = impersonate_peer();
    close(answer(listener));

    CLEANUP(close) const int fd = answer(listener);
    handshake_begin(&handshake, &with_key, fd, ACCEPTOR);
    assert_int_equal(shake_hands(&handshake), HANDSHAKE_PROVED);
    await(fd, POLLIN);
    assert_false(node_logged(0, "is unreachable"));
    cluster_stop();
}

TEST(a_peer_that_always_hangs_up_is_given_up_with_that_reason)
{
    CLEANUP(close) const int listener = impersonate_peer();
    while (!peers_says("it hangs up during the handshake, and its journal may say why"))
        if (poll(&(struct pollfd){listener, POLLIN, 0}, 1, 2) == 1)
            close(answer(listener));
    cluster_stop();
}

static size_t resident_bytes(pid_t pid)
{
    char path[32], text[64] = "";
    snprintf(path, sizeof(path), "/proc/%d/statm", pid);
    CLEANUP(close) const int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_true(read(fd, text, sizeof(text) - 1) > 0);
    return strtoull(strchr(text, ' '), NULL, 10) * (size_t)getpagesize();
}

/* Keeps FLOOD silent callers on the ports, replacing each that is hung up on, and counts them. */
static void flood(struct rank *rank)
{
    static struct pollfd callers[FLOOD];
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    for (size_t i = 0; i < FLOOD; i++, rank->job->count++)
        callers[i] = (struct pollfd){call(ports[i % PORTS]), POLLRDHUP, 0};
    while (poll(callers, FLOOD, -1) > 0) {
        for (size_t i = 0; i < FLOOD; i++) {
            if (callers[i].revents) {
                close(callers[i].fd);
                callers[i].fd = call(ports[i % PORTS]);
                rank->job->count++;
            }
        }
    }
}

TEST(a_thousand_silent_callers_cost_little_and_keep_no_peer_out)
{
    start_cluster();
    const pid_t daemon = cluster.nodes[0].pid;
    const size_t descriptors = count_descriptors(daemon), bytes = resident_bytes(daemon);
    struct job *flooding = job_start_unjoined("0", flood, NULL);

    for (int calls = FLOOD; calls <= 5 * FLOOD; calls += FLOOD) {
        job_await(flooding, calls);
        assert_in_range(count_descriptors(daemon), 0, descriptors + FLOOD / 2);
    }
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    assert_in_range(resident_bytes(daemon), 0, bytes + MIB);
#endif
    (void)bytes;

    job_finish(job_start("01", check_random_calls, &(int){3}));
    assert_false(node_logged(1, "is unreachable"));
    job_kill_rank(flooding, 0);
    job_finish(flooding);
    expect_nothing_read();
}

TEST(only_data_workers_have_rma)
{
    start_cluster();
    /* The daemon's first UCX context only checks that the interposed functions are used. */
    assert_true(node_logged(0, "socket_logger: context 1 has no RMA") &&
                node_logged(0, "socket_logger: context 2 has RMA"));
    cluster_stop();
}

/* Copies UCX's transport library, with a capital at the start of the name of a function that it imports. */
static void rename_import(const char *function, const char *copy)
{
    char name[64] = "";
    struct stat file;
    CLEANUP(close) const int in = open(UCX_LIBRARIES "/libuct.so.0", O_RDONLY | O_CLOEXEC);
    assert_return_code(fstat(in, &file), errno);
    const size_t size = (size_t)file.st_size;
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, in, 0);

    snprintf(name + 1, sizeof(name) - 1, "%s", function);
    char *found = memmem(bytes, size, name, strlen(function) + 2);
    assert_non_null(found);
    found[1] += 'A' - 'a';
    CLEANUP(close) const int out = open(copy, O_WRONLY | O_CREAT | O_CLOEXEC, 0700);
    assert_int_equal(write(out, bytes, size), size);
    munmap(bytes, size);
}

TEST(a_ucx_that_bypasses_an_interposed_function_gets_no_port)
{
    const char *const functions[] = {"ucs_socket_accept", "ucs_socket_connect", "ucs_close_fd"};

    for (size_t i = 0; i < LENGTH(functions); i++) {
        char copy[128], text[PATH_MAX];
        cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
        snprintf(copy, sizeof(copy), "%s/libuct.so.0", cluster.directory);
        rename_import(functions[i], copy);

        snprintf(text, sizeof(text), SOCKET_LOGGER " %s", copy);
        setenv("LD_PRELOAD", text, 1);
        const int status = node_run(0, "--log-level", "error");
        unsetenv("LD_PRELOAD");
        assert_int_equal(status, 1);

        snprintf(text, sizeof(text), "bypasses colld's wrapper of %s", functions[i]);
        assert_true(node_logged(0, "opening no port") && node_logged(0, text));
        assert_false(node_logged(0, LOGGED_LISTEN));
        cluster_stop();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_caller_with_the_key_reaches_ucx_at_every_port),
        CLUSTER_TEST(a_caller_that_sends_other_bytes_or_none_is_hung_up_on),
        CLUSTER_TEST(a_caller_with_another_key_is_told_so_and_hung_up_on),
        CLUSTER_TEST(a_recorded_proof_opens_no_other_connection_even_from_the_same_port),
        CLUSTER_TEST(a_proof_that_is_passed_on_from_another_connection_opens_nothing),
        CLUSTER_TEST(whatever_answers_at_a_peers_port_must_prove_the_key_too),
        CLUSTER_TEST(a_dial_that_is_hung_up_on_in_its_handshake_is_made_again),
        CLUSTER_TEST(a_peer_that_always_hangs_up_is_given_up_with_that_reason),
        CLUSTER_TEST(a_thousand_silent_callers_cost_little_and_keep_no_peer_out),
        CLUSTER_TEST(only_data_workers_have_rma),
        CLUSTER_TEST(a_ucx_that_bypasses_an_interposed_function_gets_no_port),
    };

    /* The harness writes each daemon's key as 64 times the digit a. */
    memset(with_key.key, 0xaa, sizeof(with_key.key));
    log_set_level("error");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
