/* Real daemons inside the fuzzer's process. */
#include "tests/fuzz/testbed.h"

#include <dirent.h>
#include <sodium.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "daemon/clients/client.h"
#include "daemon/clients/listener.h"
#include "daemon/util/log.h"
#include "tests/fuzz/calls.h"
#include "tests/fuzz/fibers.h"
#include "tests/fuzz/mappings.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/names.h"
#include "tests/fuzz/network.h"
#include "tests/fuzz/settings.h"
#include "tests/fuzz/wrap.h"

static struct host {
    struct node_table node_table;
    pthread_t thread;
    struct daemon *daemon;
    int signals;
} hosts[NODES], *starting;

static struct config *config;
static uint32_t host_count;
static size_t first_descriptors;
static uint64_t last_random;
static uid_t connecting_user;

/* Incarnations, generations and the like count up, so that an input can name them. Nonces do not count. */
WRAP(void, randombytes_buf, void *const bytes, const size_t size)
{
    last_random += size <= sizeof(last_random);
    memset(bytes, 0, size);
    memcpy(bytes, &last_random, MIN(size, sizeof(last_random)));
}

WRAP(int, getsockopt, int fd, int level, int option, void *value, socklen_t *length)
{
    const int r = __real_getsockopt(fd, level, option, value, length);
    if (r == 0 && level == SOL_SOCKET && option == SO_PEERCRED)
        ((struct ucred *)value)->uid = ((struct ucred *)value)->gid = connecting_user;
    return r;
}

/* Puts the second rail on its own network, so that notices can use it too. */
WRAP(int, devices_find, struct devices *devices, const struct config *settings,
     const struct identity *identity, bool has_jobs)
{
    const int r = __real_devices_find(devices, settings, identity, has_jobs);
    devices->count = settings->device_count;
    devices->each[1] = devices->each[0];
    snprintf(devices->each[1].address.host, sizeof(devices->each[1].address.host), SECOND_RAIL_HOST);
    return r;
}

WRAP(void, rdma_ports_find, struct rdma_ports *ports, const struct config *settings,
     UNUSED const struct identity *identity, const struct devices *devices)
{
    *ports = (struct rdma_ports){0};
    if (settings->rdma != RDMA_NO)
        ports->each[0] = (struct rdma_port){"rail0:1", .device = devices->each[0],
                                            .lane = {.latency = 1000, .bandwidth = 10000000000}};
}

WRAP(int, signalfd, UNUSED int fd, UNUSED const sigset_t *signals, UNUSED int flags)
{
    return starting->signals = eventfd(0, EFD_CLOEXEC);
}

/* No socket is bound. The target gets its pointer to the daemon here. */
int listener_new(struct clients *clients, UNUSED const char *path, UNUSED struct listener **out)
{
    starting->daemon = clients->owner.context;
    return 0;
}

void listener_free(UNUSED struct listener *listener)
{
}

const char *listener_path(UNUSED const struct listener *listener)
{
    return "no path";
}

static void *serve(void *host)
{
    REQUIRE(daemon_run(&((struct host *)host)->node_table, NULL) == 0);
    return NULL;
}

static void start(uint32_t node)
{
    starting = &hosts[node];
    REQUIRE(node_table_open(&starting->node_table, config, node_names[node]) == 0);
    starting->thread = fiber_start(serve, starting);
    fibers_run(1);
}

static void stop(uint32_t node)
{
    eventfd_write(hosts[node].signals, 1);
    fiber_join(hosts[node].thread);
    node_table_close(&hosts[node].node_table);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *directory = opendir("/proc/self/fd");
    REQUIRE(directory);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

void testbed_open(uint32_t nodes)
{
    REQUIRE(sodium_init() >= 0 && log_set_level("debug") == 0);
    config = settings_draw(nodes > 1);
    first_descriptors = count_descriptors();
    last_random = 0;
    for (host_count = 0; host_count < nodes; host_count++)
        start(host_count);
    fibers_settle();
}

static void check_nothing_kept(const struct daemon *daemon)
{
    REQUIRE(!daemon->clients.list && !daemon->joins.local_joins && !daemon->joins.join_tables &&
            !daemon->groups.by_generation);
    for (const struct account *account = daemon->runtime.accounts.by_uid; account; account = account->hh.next)
        for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
            REQUIRE(account->used[resource] == 0);
}

void testbed_close(void)
{
    network_set_tap(network_deliver);
    fake_clients_close();
    fibers_settle();
    for (uint32_t node = 0; node < host_count; node++)
        calls_check_service(node);
    fake_clients_close();
    fibers_pass(SECOND);

    /* A peer can keep a group waiting, and a trial running, for as long as it likes. */
    if (host_count == 1)
        check_nothing_kept(hosts->daemon);

    for (uint32_t node = 0; node < host_count; node++)
        stop(node);
    fibers_reset();
    network_reset();
    mappings_reset();
    messages_forget();
    config_free(config);
    REQUIRE(count_descriptors() == first_descriptors);
}

uint32_t testbed_nodes(void)
{
    return host_count;
}

struct daemon *testbed_daemon(uint32_t node)
{
    return hosts[node].daemon;
}

int testbed_connect(uint32_t node, uid_t user)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    connecting_user = user;
    client_new(&hosts[node].daemon->clients, ends[0]);
    return ends[1];
}

void testbed_restart(uint32_t node)
{
    stop(node);
    start(node);
}

void testbed_wait(void)
{
    static const int64_t spans[] = {10 * MILLISECOND, SECOND, 4 * SECOND, 40 * SECOND};
    fibers_pass(INPUT_AMONG(spans));
}
