/* Chooses the CPU that each worker is pinned to, using hwloc. */
#include "daemon/runtime/placement.h"

#include <assert.h>
#include <errno.h>
#include <hwloc.h>
#include <hwloc/linux.h>
#include <string.h>

#include "daemon/util/log.h"

DEFINE_CLEANUP(hwloc_topology_t, hwloc_topology_destroy)
DEFINE_CLEANUP(hwloc_bitmap_t, hwloc_bitmap_free)

/* Leaves in the topology only the CPUs that both the cgroup and the affinity allow. */
static int load_allowed(hwloc_topology_t topology)
{
    CLEANUP(hwloc_bitmap_free) hwloc_bitmap_t affinity = hwloc_bitmap_alloc();
    if (!affinity)
        return -ENOMEM;

    /* Without the flag, hwloc visits every CPU to identify it. */
    if (hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) < 0 ||
        hwloc_topology_load(topology) < 0 ||
        hwloc_get_cpubind(topology, affinity, HWLOC_CPUBIND_THREAD) < 0 ||
        hwloc_topology_restrict(topology, affinity, 0) < 0)
        return -errno;
    return 0;
}

static int take_listed(hwloc_topology_t topology, const struct config *config, int *cpus)
{
    hwloc_const_cpuset_t allowed = hwloc_topology_get_topology_cpuset(topology);
    for (uint32_t i = 0; i < config->workers; i++) {
        if (hwloc_bitmap_isset(allowed, (unsigned)config->pin_cpus[i]))
            continue;

        char list[256];
        hwloc_bitmap_list_snprintf(list, sizeof(list), allowed);
        log_error("\"pin\" in colld.conf lists CPU %d, but the daemon may use only %s here; "
                  "list those, or use \"auto\"",
                  config->pin_cpus[i], list);
        return -EINVAL;
    }
    memcpy(cpus, config->pin_cpus, config->workers * sizeof(*cpus));
    return 0;
}

/* Asks the kernel about the one device, since hwloc's own search for devices also wakes GPUs and calls X
 * servers. A virtual device is near no CPU. */
static void find_near(const char *device, hwloc_bitmap_t near)
{
    /* An RDMA device is written with its port, as mlx5_0:1. */
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/sys/class/%s/%.*s/device/local_cpus",
             strchr(device, ':') ? "infiniband" : "net", (int)strcspn(device, ":"), device);
    if (hwloc_linux_read_path_as_cpumask(path, near) < 0)
        hwloc_bitmap_zero(near);
}

/* Lists cores in order of preference: those near the device, then the others. Each set is listed from the
 * last core backwards, because launchers give ranks the first cores. Returns the count. */
static unsigned rank_cores(hwloc_topology_t topology, hwloc_const_bitmap_t near,
                           hwloc_obj_t cores[WORKERS_MAX])
{
    const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    unsigned count = 0;

    for (int want_near = 1; want_near >= 0; want_near--) {
        for (unsigned i = hwloc_get_nbobjs_by_depth(topology, depth); i-- > 0 && count < WORKERS_MAX;) {
            hwloc_obj_t core = hwloc_get_obj_by_depth(topology, depth, i);
            if (!hwloc_bitmap_iszero(core->cpuset) &&
                hwloc_bitmap_intersects(core->cpuset, near) == want_near)
                cores[count++] = core;
        }
    }
    return count;
}

static int take_cores(hwloc_topology_t topology, uint32_t workers, const char *device, int *cpus)
{
    CLEANUP(hwloc_bitmap_free) hwloc_bitmap_t near = hwloc_bitmap_alloc();
    if (!near) {
        log_error("cannot choose CPUs for the workers: out of memory");
        return -ENOMEM;
    }
    if (device)
        find_near(device, near);

    hwloc_obj_t cores[WORKERS_MAX];
    const unsigned count = rank_cores(topology, near, cores);
    assert(count > 0); /* hwloc refuses to restrict a topology to nothing */
    if (workers > count)
        log_warning("%u workers share the %u core%s that the daemon may use", workers, count,
                    count == 1 ? "" : "s");

    /* A worker that shares a core gets its next hardware thread, if it has one. */
    for (uint32_t i = 0; i < workers; i++) {
        hwloc_const_cpuset_t threads = cores[i % count]->cpuset;
        const int next = i < count ? -1 : hwloc_bitmap_next(threads, cpus[i - count]);
        cpus[i] = next < 0 ? hwloc_bitmap_first(threads) : next;
    }
    return 0;
}

int placement_choose(const struct config *config, const char *device, int cpus[WORKERS_MAX])
{
    for (size_t i = 0; i < WORKERS_MAX; i++)
        cpus[i] = -1;
    if (config->pin == PIN_NO)
        return 0;

    CLEANUP(hwloc_topology_destroy) hwloc_topology_t topology = NULL;
    int r = hwloc_topology_init(&topology) < 0 ? -ENOMEM : load_allowed(topology);
    if (r < 0) {
        log_error("cannot learn this machine's CPUs: %s; set \"pin = no\" in colld.conf", strerror(-r));
        return r;
    }

    r = config->pin == PIN_LISTED ? take_listed(topology, config, cpus)
                                  : take_cores(topology, config->workers, device, cpus);
    for (uint32_t i = 0; r == 0 && i < config->workers; i++)
        log_info("worker %u is pinned to CPU %d", i, cpus[i]);
    return r;
}
