/* Prepares this node's network at startup. */
#include "daemon/network.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/resource/ulimits.h"
#include "daemon/transport/host/ucx.h"
#include "daemon/transport/links/memory.h"
#include "daemon/transport/ports/interpose.h"
#include "daemon/util/log.h"
#include "proto/base/limit.h"

/* UCX pins its buffer pools as they grow, and cannot work once that fails. With its default queues, the pools
 * of one worker stay below this. */
#define RDMA_WORKER_BYTES (128 * MIB)

static bool has_jobs(const struct runtime *runtime)
{
    return store_has_inherited(runtime->store, FD_BUNDLE_GROUP);
}

/* Returns 0 if that many of the data_ports are free at the address, or else -errno. */
static int check_data_ports(const struct config *config, struct address address, unsigned needed)
{
    address.port = config->data_port_low;
    return address.port ? worker_find_ports(&address, config->data_port_high, needed) : 0;
}

/* A TCP data worker has a listener and a port of UCX's own. A service worker has the latter. */
static int check_tcp_ports(const struct config *config, const struct devices *devices)
{
    const unsigned needed = 2 * config->workers + 1;

    for (const struct device *device = devices->each; device < devices->each + devices->count; device++) {
        const int r = check_data_ports(config, device->address, needed);
        if (r < 0) {
            log_error("fewer than %u of the data_ports %u-%u are free on %s: %s", needed,
                      config->data_port_low, config->data_port_high, device->address.host, strerror(-r));
            return r;
        }
    }
    return 0;
}

/* Returns the limit on locked memory that binds this process. The kernel is asked, since CAP_IPC_LOCK lifts
 * it only outside a user namespace. */
static size_t locked_bytes_max(void)
{
    const rlim_t limit = limit_get(RLIMIT_MEMLOCK);
    if (limit == RLIM_INFINITY)
        return SIZE_MAX;

    void *beyond = mmap(NULL, limit + MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    if (beyond == MAP_FAILED)
        return limit;
    munmap(beyond, limit + MIB);
    return SIZE_MAX;
}

/* Refuses the ports whose workers would not fit, before UCX finds that out in the middle of a job. What is
 * left of the locked memory is for registrations, up to half of the node's memory. */
static void check_room_for_rdma(struct runtime *runtime)
{
    const struct config *config = runtime->node_table->config;
    const uint32_t workers = config->workers * rdma_ports_count(&runtime->rdma_ports);
    const unsigned data_ports = 2 * (config->workers * runtime->devices.count + workers) + 1;
    const size_t for_ucx = workers * RDMA_WORKER_BYTES, locked_max = locked_bytes_max();
    const size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);

    for (struct rdma_port *port = runtime->rdma_ports.each; port < runtime->rdma_ports.each + DEVICES_MAX;
         port++) {
        if (locked_max < for_ucx)
            rdma_port_refuse(port, "%s, and RDMA needs at least %zu MiB", limit_describe(RLIMIT_MEMLOCK),
                             for_ucx / MIB);
        else if (ulimits_check_room(MAPPING_PRIVATE, for_ucx) < 0)
            rdma_port_refuse(port, "the daemon's memory limits leave less than the %zu MiB that RDMA needs",
                             for_ucx / MIB);
        else if (rdma_port_is_usable(port) && check_data_ports(config, port->device.address, data_ports) < 0)
            rdma_port_refuse(port, "fewer than %u of the data_ports are free on %s", data_ports,
                             port->device.address.host);
    }
    if (locked_max < physical)
        ucx_register_once();
    memory_limit_pinning(MIN(locked_max - MIN(for_ucx, locked_max), physical / 2));
}

int network_prepare(struct runtime *runtime)
{
    const struct node_table *table = runtime->node_table;

    const int r = devices_find(&runtime->devices, table->config, &table->self, has_jobs(runtime))
                      ?: interpose_start(&table->self, &runtime->devices);
    if (r < 0)
        return r;
    rdma_ports_find(&runtime->rdma_ports, table->config, &table->self, &runtime->devices);
    if (rdma_ports_count(&runtime->rdma_ports))
        check_room_for_rdma(runtime);
    ucx_configure(table->config, &table->self, rdma_ports_count(&runtime->rdma_ports));
    return check_tcp_ports(table->config, &runtime->devices) ?: worker_check_ucx(&runtime->devices.own);
}

/* Refusing to start would fail the running jobs, so they go on over TCP even with "rdma = yes". */
int network_settle_rdma(const struct runtime *runtime)
{
    const struct rdma_ports *ports = &runtime->rdma_ports;
    const bool is_demanded = runtime->node_table->config->rdma == RDMA_YES,
               refuses = is_demanded && !has_jobs(runtime);
    const char *outcome = refuses                   ? "cannot start, since colld.conf has rdma = yes"
                          : rdma_ports_count(ports) ? "data goes over the other RDMA ports"
                                                    : "data goes over TCP";
    bool lacks = *ports->why_none;

    if (lacks)
        log_line(refuses                             ? LOG_ERR
                 : is_demanded || *ports->unselected ? LOG_WARNING
                                                     : LOG_INFO,
                 "%s: %s", outcome, ports->why_none);
    for (const struct rdma_port *port = ports->each; port < ports->each + DEVICES_MAX; port++) {
        if (rdma_port_is_usable(port))
            log_info("RDMA rail %td is on %s, and takes connections at %s", port - ports->each, port->name,
                     port->device.address.host);
        else if (*port->name)
            log_line(refuses ? LOG_ERR : LOG_WARNING, "%s: the RDMA port %s cannot be used: %s", outcome,
                     port->name, port->error);
        lacks |= *port->error != '\0';
    }
    return lacks && refuses ? -ENODEV : 0;
}
