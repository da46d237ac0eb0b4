/* Real daemons for a test. */
#include "tests/harness/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "proto/socket/locate.h"

struct cluster cluster;

static pid_t children[512];

static pid_t *child_entry(pid_t pid)
{
    size_t i = 0;
    while (i + 1 < LENGTH(children) && children[i] != pid)
        i++;
    return &children[i];
}

pid_t child_fork(void)
{
    fflush(NULL);
    const pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid > 0)
        return *child_entry(0) = pid;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* cmocka's handlers would carry on with the next test in this process. */
    const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS};
    for (size_t i = 0; i < LENGTH(crashes); i++)
        signal(crashes[i], SIG_DFL);
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    return 0;
}

int child_wait(pid_t pid)
{
    int status = 0;
    EVENTUALLY(waitpid(pid, &status, WNOHANG) == pid);
    *child_entry(pid) = 0;
    return status;
}

/* A socket that is bound but does not listen keeps the port from others, and still lets the daemon bind. */
static int hold_port(int *holder)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    *holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_return_code(bind(*holder, (struct sockaddr *)&address, sizeof(address)), errno);
    setsockopt(*holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    getsockname(*holder, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    return ntohs(address.sin_port);
}

void node_write_key(int node, char digit)
{
    char path[128], key[64];
    snprintf(path, sizeof(path), "%s/key%d", cluster.directory, node);
    CLEANUP(close) const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(write(fd, memset(key, digit, sizeof(key)), sizeof(key)), sizeof(key));
}

void node_configure(int node, struct cluster_options options)
{
    FILE *file = fopen(cluster.nodes[node].config, "we");
    assert_non_null(file);
    fprintf(file, "[daemon]\nlending = %s\n%s\n", options.no_lending ? "no" : "yes",
            options.daemon_keys ?: "");
    if (cluster.size > 1) {
        const char *peer_timeout = options.peer_timeout ?: "60s";
        fprintf(file, "[cluster]\nkey_file = key%d\n%s%s\n%snodes =", node,
                *peer_timeout ? "peer_timeout = " : "", peer_timeout,
                getenv("LAB") ? "" : "data_ports = any\n");
        for (int i = 0; i < cluster.size; i++)
            fprintf(file, " %s", cluster.nodes[i].name);
        node_write_key(node, 'a');
    }
    const char *more = options.node_configs[node] ? options.node_configs[node] : options.config;
    fprintf(file, "\n%s", more ? more : "");
    fclose(file);
}

int node_connect(int node, struct channel *channel)
{
    char path[PATH_MAX];
    const int fd = socket_connect(cluster.nodes[node].socket, path);
    channel_open(channel, MAX(fd, -1), REPLY_BYTES_MAX);
    return channel->fd;
}

Pb__Reply *channel_ask(struct channel *channel, Pb__Request *request, int passed_fd, int *received_fd)
{
    request->id = 1;
    if (!request->version)
        request->version = SOCKET_VERSION;
    assert_int_equal(channel_queue(channel, &request->base, passed_fd), 0);
    channel_flush(channel);

    Pb__Reply *reply = NULL;
    CLEANUP(close) int fd = -1;
    while (channel_receive(channel, &pb__reply__descriptor, &reply, &fd) == -EAGAIN)
        assert_int_equal(poll(&(struct pollfd){channel->fd, POLLIN, 0}, 1, TEST_TIMEOUT / MILLISECOND), 1);
    if (received_fd)
        *received_fd = take_fd(&fd);
    return reply;
}

Pb__Status channel_request(struct channel *channel, Pb__Request__KindCase kind, void *argument, int passed_fd,
                           int *received_fd)
{
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = kind;
    Pb__Attach empty = PB__ATTACH__INIT;
    request.attach = argument ? argument : &empty;
    CLEANUP(message_free) Pb__Reply *reply = channel_ask(channel, &request, passed_fd, received_fd);
    return reply ? reply->result : PB__STATUS__NO_DAEMON;
}

Pb__Reply *node_ask(int node, Pb__Request__KindCase kind)
{
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = kind;
    request.status = &(Pb__Empty)PB__EMPTY__INIT;

    struct channel channel;
    Pb__Reply *reply = node_connect(node, &channel) < 0 ? NULL : channel_ask(&channel, &request, -1, NULL);
    channel_close(&channel);
    return reply;
}

static void show_log(int node)
{
    char line[1024];
    FILE *file = fopen(cluster.nodes[node].log, "re");
    while (file && fgets(line, sizeof(line), file))
        fputs(line, stderr);
    if (file)
        fclose(file);
}

static bool node_answers(int node)
{
    if (waitpid(cluster.nodes[node].pid, NULL, WNOHANG) != 0) {
        *child_entry(cluster.nodes[node].pid) = 0;
        show_log(node);
        fail_msg("daemon %d has died", node);
    }
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_STATUS);
    return reply;
}

static pid_t spawn(const struct test_node *node, const char *option, const char *value)
{
    const pid_t pid = child_fork();
    if (pid)
        return pid;

    dup2(open(node->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDERR_FILENO);
    if (node->manager)
        manager_run(node->manager, node->socket);
    const char *lab = getenv("LAB"), *colld = getenv("COLLD") ?: COLLD;
    if (lab)
        execl(lab, lab, "on", node->name, colld, "--config", node->config, "--socket", node->socket, option,
              value, NULL);
    else
        execl(colld, colld, "--config", node->config, "--socket", node->socket, "--name", node->name, option,
              value, NULL);
    _exit(127);
}

static void node_spawn(int node)
{
    cluster.nodes[node].pid = spawn(&cluster.nodes[node], NULL, NULL);
}

void node_start(int node)
{
    node_spawn(node);
    EVENTUALLY(node_answers(node));
}

int node_run(int node, const char *option, const char *value)
{
    const int status = child_wait(spawn(&cluster.nodes[node], option, value));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int node_signal(int node, int signal)
{
    const pid_t pid = cluster.nodes[node].pid;
    cluster.nodes[node].pid = 0;
    kill(pid, signal);
    return child_wait(pid);
}

void node_stop(int node)
{
    const int status = node_signal(node, SIGTERM);
    if (status != 0)
        show_log(node);
    assert_int_equal(status, 0);
    assert_int_equal(access(cluster.nodes[node].socket, F_OK), -1);
}

void node_kill(int node)
{
    assert_int_equal(node_signal(node, SIGKILL), SIGKILL);
}

void node_restart(int node, int signal)
{
    const struct manager *manager = cluster.nodes[node].manager;
    EVENTUALLY(manager->starts);
    const int starts = manager->starts;
    assert_true(manager->daemon > 0 && kill(manager->daemon, signal) == 0);
    EVENTUALLY(manager->starts > starts || manager->failures);
    assert_int_equal(manager->failures, 0);
}

pid_t node_daemon(int node)
{
    return cluster.nodes[node].manager ? cluster.nodes[node].manager->daemon : cluster.nodes[node].pid;
}

/* Connecting a copy of a descriptor to AF_UNSPEC resets its connection. */
/* Resets the daemon's TCP connections with these indexes. Returns how many it has. */
static int reset_connections(int node, int first, int last)
{
    CLEANUP(close) const int process = (int)syscall(SYS_pidfd_open, node_daemon(node), 0);
    int count = 0;

    for (int number = 0; number < 1024; number++) {
        CLEANUP(close) const int fd = (int)syscall(SYS_pidfd_getfd, process, number, 0);
        struct sockaddr_storage peer = {0};
        if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) < 0 ||
            peer.ss_family != AF_INET)
            continue;
        if (count >= first && count <= last)
            assert_return_code(
                connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)), errno);
        count++;
    }
    return count;
}

void node_reset_connections(int node)
{
    assert_true(reset_connections(node, 0, INT_MAX) > 0);
}

void node_reset_one_connection(int node, int choice)
{
    const int index = choice % MAX(reset_connections(node, 0, -1), 1);
    reset_connections(node, index, index);
}

void cluster_start(struct cluster_options options)
{
    cluster = (struct cluster){.directory = "/tmp/colld-test-XXXXXX", .size = options.nodes};
    assert_non_null(mkdtemp(cluster.directory));
    chmod(cluster.directory, 0711);
    cluster.dead_port = hold_port(&cluster.dead_port_holder);

    for (int i = 0; i < cluster.size; i++) {
        struct test_node *node = &cluster.nodes[i];
        const int port = hold_port(&node->port_holder);
        if (options.managed)
            node->manager =
                mmap(NULL, sizeof(*node->manager), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (getenv("LAB"))
            snprintf(node->name, sizeof(node->name), "host%d", i + 1);
        else if (getenv("VM"))
            snprintf(node->name, sizeof(node->name), "10.77.0.%d:%d", i % 2 + 1, port);
        else
            snprintf(node->name, sizeof(node->name), "127.0.0.1:%d", port);
        snprintf(node->socket, sizeof(node->socket), "%s/socket%d", cluster.directory, i);
        snprintf(node->config, sizeof(node->config), "%s/config%d", cluster.directory, i);
        snprintf(node->log, sizeof(node->log), "%s/log%d", cluster.directory, i);
    }
    for (int i = 0; i < cluster.size; i++)
        node_configure(i, options);
    for (int i = 0; i < cluster.size && !options.unstarted; i++)
        node_spawn(i);
    for (int i = 0; i < cluster.size && !options.unstarted; i++)
        EVENTUALLY(node_answers(i));
}

bool node_is_idle(int node)
{
    assert_true(node_answers(node));
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_STATUS);
    return reply && reply->status->groups == 0 && reply->status->clients == 0;
}

size_t node_waiting_ranks(int node)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_GROUPS);
    size_t waiting_ranks = 0;
    for (size_t i = 0; reply && i < reply->groups->n_groups; i++)
        if (strcmp(reply->groups->groups[i]->state, "joining") == 0)
            waiting_ranks += reply->groups->groups[i]->n_ranks;
    return waiting_ranks;
}

bool node_has_link(int node, const char *device)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_PEERS);
    for (size_t i = 0; reply && i < reply->peers->n_peers; i++)
        for (size_t link = 0; link < reply->peers->peers[i]->n_links; link++)
            if (strcmp(reply->peers->peers[i]->links[link]->device, device) == 0)
                return true;
    return false;
}

bool file_contains(const char *path, const char *text)
{
    CLEANUP(free) char *contents = NULL;
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    const ssize_t length = getdelim(&contents, &(size_t){0}, '\0', file);
    fclose(file);
    return length > 0 && strstr(contents, text);
}

bool node_logged(int node, const char *text)
{
    return file_contains(cluster.nodes[node].log, text);
}

size_t count_descriptors(pid_t pid)
{
    char pattern[32];
    glob_t found;
    snprintf(pattern, sizeof(pattern), "/proc/%d/fd/*", pid);
    assert_int_equal(glob(pattern, GLOB_NOSORT, NULL, &found), 0);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static int remove_entry(const char *path, UNUSED const struct stat *file, UNUSED int kind,
                        UNUSED struct FTW *where)
{
    return remove(path);
}

static void cluster_remove(void)
{
    for (int i = 0; i < cluster.size; i++)
        close(cluster.nodes[i].port_holder);
    close(cluster.dead_port_holder);
    nftw(cluster.directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    cluster.size = 0;
}

void cluster_stop(void)
{
    for (int i = 0; i < cluster.size; i++)
        EVENTUALLY(!cluster.nodes[i].pid || node_is_idle(i));
    /* The store must empty, except for the daemon's own saved state. */
    for (int i = 0; i < cluster.size; i++)
        EVENTUALLY(!cluster.nodes[i].pid || !cluster.nodes[i].manager ||
                   cluster.nodes[i].manager->stored == 1);
    for (int i = 0; i < cluster.size; i++)
        if (cluster.nodes[i].pid)
            node_stop(i);
    cluster_remove();
}

int cluster_teardown(UNUSED void **state)
{
    for (size_t i = 0; i < LENGTH(children); i++) {
        if (children[i]) {
            kill(children[i], SIGKILL);
            child_wait(children[i]);
        }
    }
    for (int i = 0; i < cluster.size; i++)
        show_log(i);
    if (cluster.size)
        cluster_remove();
    return 0;
}

/* ONLY=PATTERN runs just the cases whose names match, with * for any text. */
__attribute__((constructor)) static void choose_cases(void)
{
    cmocka_set_test_filter(getenv("ONLY"));
}
