/* Runs private daemons for one "collctl run", in a temporary directory. */
#include "client/ctl/run/cluster.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "client/ctl/common/key.h"
#include "client/ctl/common/rpc.h"
#include "client/ctl/run/network.h"
#include "proto/base/limit.h"

#define START_TIMEOUT (60 * SECOND)
#define START_RETRY (10 * MILLISECOND)

/* Ports are chosen below the ephemeral range. Inside it, one daemon's data port could take the port of a
 * daemon that has not started yet. */
#define PORT_LOW 10000
#define PORT_COUNT 20000
#define PORT_TRIES 100

#define NAME_BYTES sizeof("127.0.0.1:65535")

void cluster_socket(const struct cluster *cluster, uint32_t node, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%u.sock", cluster->directory, node);
}

static void name_node(const struct cluster *cluster, uint32_t node, char name[NAME_BYTES])
{
    if (cluster->nodes == 1)
        snprintf(name, NAME_BYTES, "localhost");
    else
        snprintf(name, NAME_BYTES, "127.0.0.1:%u", cluster->first_port + node);
}

static enum exit_code make_directory(struct cluster *cluster)
{
    /* A socket's path has a short length limit. It must also be absolute, since a rank may change
     * directory. */
    const size_t room = sizeof((struct sockaddr_un){0}.sun_path) - sizeof("/colld-XXXXXX/NN.sock");
    const char *parent = getenv("TMPDIR");
    if (!parent || parent[0] != '/' || strlen(parent) > room)
        parent = "/tmp";

    snprintf(cluster->directory, PATH_MAX, "%s/colld-XXXXXX", parent);
    if (mkdtemp(cluster->directory))
        return EXIT_OK;
    cluster->directory[0] = '\0';
    return fail(EXIT_FAILED, "cannot make a directory in %s: %m", parent);
}

static bool ports_are_free(uint32_t first, uint32_t count)
{
    for (uint32_t port = first; port < first + count; port++) {
        const struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
        CLEANUP(close) const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
            return false;
    }
    return true;
}

static enum exit_code prepare_network(struct cluster *cluster, struct network *network)
{
    cluster->first_port = PORT_LOW;
    if (network_open(network) == 0)
        return EXIT_OK;

    for (int try = 0; try < PORT_TRIES; try++) {
        cluster->first_port = PORT_LOW + arc4random_uniform(PORT_COUNT);
        if (ports_are_free(cluster->first_port, cluster->nodes))
            return EXIT_OK;
    }
    return fail(EXIT_FAILED, "cannot find %u free ports on 127.0.0.1: %m", cluster->nodes);
}

static int print_cluster_section(const struct cluster *cluster, FILE *file)
{
    char key[PATH_MAX];
    snprintf(key, sizeof(key), "%s/cluster.key", cluster->directory);
    fprintf(file, "[cluster]\ndata_ports = any\nkey_file = %s\nnodes = ", key);
    for (uint32_t node = 0; node < cluster->nodes; node++) {
        char name[NAME_BYTES];
        name_node(cluster, node, name);
        fprintf(file, "%s%s", name, node + 1 < cluster->nodes ? ", " : "\n");
    }
    return key_create(key);
}

/* Even an empty file is needed, to keep the daemon from reading the system's. */
static int write_config(const struct cluster *cluster, const char *path)
{
    FILE *file = fopen(path, "wxe");
    if (!file)
        return -errno;
    if (!cluster->lending)
        fputs("[daemon]\nlending = no\n", file);
    const int r = cluster->nodes > 1 ? print_cluster_section(cluster, file) : 0;
    return fclose(file) == 0 ? r : -errno;
}

void cluster_find_daemon(char path[PATH_MAX])
{
    static const char *const places[] = {"colld", "../../daemon/colld"};
    CLEANUP(free) char *self = realpath("/proc/self/exe", NULL);
    const char *directory = dirname(self);
    for (size_t i = 0; self && i < LENGTH(places); i++) {
        snprintf(path, PATH_MAX, "%s/%s", directory, places[i]);
        if (access(path, X_OK) == 0)
            return;
    }
    snprintf(path, PATH_MAX, "colld");
}

static int prepare_daemon(const void *network)
{
    /* Detach from the terminal, so that Ctrl-C reaches the ranks while their daemon keeps running. */
    setsid();
    /* If collctl runs inside a systemd service, this daemon must not send notifications for that service. */
    unsetenv("NOTIFY_SOCKET");
    if (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return -errno;
    return network_enter(network);
}

static enum exit_code start_daemons(const struct cluster *cluster, struct supervisor *supervisor,
                                    const struct network *network)
{
    char program[PATH_MAX], config[PATH_MAX], socket[PATH_MAX], name[NAME_BYTES];
    char *const argv[] = {program,  "--config", config,        "--socket", socket,
                          "--name", name,       "--log-level", "warning",  NULL};
    cluster_find_daemon(program);
    snprintf(config, sizeof(config), "%s/colld.conf", cluster->directory);
    int r = write_config(cluster, config);
    if (r < 0)
        return fail(EXIT_FAILED, "cannot write in %s: %s", cluster->directory, limit_explain(-r));

    for (uint32_t node = 0; node < cluster->nodes; node++) {
        cluster_socket(cluster, node, socket);
        name_node(cluster, node, name);
        r = supervisor_start(supervisor, &supervisor->daemons, argv, prepare_daemon, network);
        if (r < 0)
            return fail(EXIT_FAILED, "cannot start the daemon %s: %s", program, limit_explain(-r));
    }
    return EXIT_OK;
}

static enum exit_code await_daemons(const struct cluster *cluster, struct supervisor *supervisor)
{
    const int64_t deadline = clock_now() + START_TIMEOUT;
    CLEANUP(answer) struct answer answer = {0};
    for (uint32_t node = 0; node < cluster->nodes;) {
        char socket[PATH_MAX];
        cluster_socket(cluster, node, socket);
        const enum exit_code code = rpc_get(socket, PB__REQUEST__KIND_STATUS, SECOND, &answer);
        if (!code) {
            node++;
            continue;
        }
        if (code != EXIT_NO_DAEMON)
            return fail(EXIT_FAILED, "%s", answer.error);

        supervisor_wait(supervisor, clock_now() + START_RETRY);
        if (supervisor->interruption || supervisor->daemons.failed)
            return EXIT_FAILED;
        if (clock_now() >= deadline)
            return fail(EXIT_FAILED, "private daemon %u did not answer within a minute of its start", node);
    }
    return EXIT_OK;
}

enum exit_code cluster_start(struct cluster *cluster, struct supervisor *supervisor)
{
    CLEANUP(network) struct network network = NETWORK_SHARED;
    enum exit_code code = make_directory(cluster);
    if (!code && cluster->nodes > 1)
        code = prepare_network(cluster, &network);
    return code ?: start_daemons(cluster, supervisor, &network) ?: await_daemons(cluster, supervisor);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

void cluster_stop(struct cluster *cluster, struct supervisor *supervisor)
{
    supervisor_stop(supervisor, &supervisor->daemons);
    if (cluster->directory[0] && nftw(cluster->directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS) < 0)
        warn("cannot remove %s", cluster->directory);
}
