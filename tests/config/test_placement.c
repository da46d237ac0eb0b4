/* Choosing the workers' CPUs, on made-up machines. */
#include <errno.h>
#include <hwloc.h>

#include "daemon/runtime/placement.h"
#include "daemon/util/log.h"
#include "tests/config/scratch.h"

/* Two packages of two cores. As on Linux, the threads of core n are CPUs n and n + 4. */
#define MACHINE "package:2 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)"
#define FIRST_PACKAGE "0-1,4-5"

static const char *affinity;
static char logged[4096];

void log_line(UNUSED int priority, const char *format, ...)
{
    const size_t length = strlen(logged);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(logged + length, sizeof(logged) - length, format, arguments);
    va_end(arguments);
}

int __wrap_hwloc_get_cpubind(hwloc_topology_t topology, hwloc_cpuset_t set, int flags);
int __wrap_hwloc_get_cpubind(UNUSED hwloc_topology_t topology, hwloc_cpuset_t set, UNUSED int flags)
{
    errno = EPERM;
    return affinity ? hwloc_bitmap_list_sscanf(set, affinity) : -1;
}

int __wrap_hwloc_linux_read_path_as_cpumask(const char *path, hwloc_bitmap_t set);
int __wrap_hwloc_linux_read_path_as_cpumask(const char *path, hwloc_bitmap_t set)
{
    if (strcmp(path, "/sys/class/net/eth0/device/local_cpus") != 0 &&
        strcmp(path, "/sys/class/infiniband/mlx5_0/device/local_cpus") != 0)
        return -1;
    return hwloc_bitmap_list_sscanf(set, FIRST_PACKAGE);
}

/* Returns the workers' CPUs as a list, or "refused". */
static const char *place(const char *machine, const char *allowed, const char *device, int workers,
                         const char *pin)
{
    static char text[128];
    snprintf(text, sizeof(text), "[daemon]\nworkers = %d\npin = %s\n", workers, pin);
    CLEANUP(config_free) struct config *config = scratch_load(text);
    setenv("HWLOC_SYNTHETIC", machine, 1);
    affinity = allowed;
    logged[0] = '\0';

    int cpus[WORKERS_MAX] = {0};
    if (placement_choose(config, device, cpus) < 0)
        return "refused";
    for (int i = 0, length = 0; i < workers; i++)
        length += snprintf(text + length, sizeof(text) - (size_t)length, "%s%d", i ? " " : "", cpus[i]);
    return text;
}

static void only_pinning_needs_the_topology(UNUSED void **state)
{
    assert_string_equal(place(MACHINE, NULL, "eth0", 2, "no"), "-1 -1");
    assert_string_equal(place(MACHINE, NULL, "eth0", 2, "auto"), "refused");
    assert_contains(logged, "cannot learn this machine's CPUs: Operation not permitted");
}

static void auto_takes_separate_cores_from_the_last(UNUSED void **state)
{
    assert_string_equal(place(MACHINE, "0-7", NULL, 3, "auto"), "3 2 1");
    assert_contains(logged, "worker 2 is pinned to CPU 1");
    assert_string_equal(place("core:4 pu:2", "0-7", NULL, 3, "auto"), "6 4 2");
    assert_string_equal(place("package:2 pu:2", "0-3", NULL, 2, "auto"), "3 2");
    assert_string_equal(place("core:20 pu:1", "0-19", NULL, 16, "auto"),
                        "19 18 17 16 15 14 13 12 11 10 9 8 7 6 5 4");
}

static void auto_prefers_cores_near_the_device(UNUSED void **state)
{
    assert_string_equal(place(MACHINE, "0-7", "eth0", 3, "auto"), "1 0 3");
    assert_string_equal(place(MACHINE, "0-7", "mlx5_0:1", 1, "auto"), "1");
    assert_string_equal(place(MACHINE, "0-7", "lo", 1, "auto"), "3");
}

static void auto_keeps_to_the_allowed_cpus(UNUSED void **state)
{
    assert_string_equal(place(MACHINE, "0,6", NULL, 2, "auto"), "6 0");
    assert_string_equal(place(MACHINE, "2-3", "eth0", 1, "auto"), "3");
    assert_string_equal(place("core:3 [numa] pu:1", "0-1", NULL, 3, "auto"), "1 0 1");
}

static void more_workers_than_cores_go_round_again(UNUSED void **state)
{
    assert_string_equal(place(MACHINE, FIRST_PACKAGE, NULL, 5, "auto"), "1 0 5 4 1");
    assert_contains(logged, "5 workers share the 2 cores");
}

static void listed_cpus_must_be_allowed(UNUSED void **state)
{
    assert_string_equal(place(MACHINE, FIRST_PACKAGE, "eth0", 3, "5, 0-1"), "5 0 1");
    assert_string_equal(place(MACHINE, FIRST_PACKAGE, NULL, 2, "1-2"), "refused");
    assert_contains(logged, "lists CPU 2, but the daemon may use only 0-1,4-5");
    assert_string_equal(place(MACHINE, "0-63", NULL, 1, "8"), "refused");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_pinning_needs_the_topology),
        cmocka_unit_test(auto_takes_separate_cores_from_the_last),
        cmocka_unit_test(auto_prefers_cores_near_the_device),
        cmocka_unit_test(auto_keeps_to_the_allowed_cpus),
        cmocka_unit_test(more_workers_than_cores_go_round_again),
        cmocka_unit_test(listed_cpus_must_be_allowed),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
