/* Keeps the daemon within its resource limits. */
#include "daemon/resource/ulimits.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sysexits.h>

#include "daemon/util/log.h"
#include "daemon/util/thread.h"
#include "proto/base/clock.h"
#include "proto/base/limit.h"
#include "proto/shm/group_shm.h"

/* Several times what the main thread uses. */
#define MAIN_STACK_BYTES_MIN (256 * KIB)
#define THREAD_STACK_BYTES MIB
/* Besides the data threads: UCX's, and a few that mostly sleep. */
#define HELPER_THREADS 8
/* For the libraries' constructors and the longest line of colld.conf. */
#define EARLY_BYTES (8 * MIB)

/* With UCX 1.13 over TCP, a UCP worker takes little until it is used. Its buffer pools then take 6 MiB, and
 * up to 0.75 MiB more for each peer that it is in the middle of a message with. */
#define UCP_WORKER_START_BYTES MIB
#define UCP_WORKER_HEADROOM (8 * MIB)
#define PEER_HEADROOM (768 * KIB)
#define BUSY_PEERS_MAX 64
#define HEAP_HEADROOM (4 * MIB)

/* The clock that the kernel compares with RLIMIT_CPU: user and system time, sampled at each tick. */
#define CLOCK_PROCESS_PROF ((clockid_t)-8)
#define CPU_MARGIN_MAX (30 * SECOND)

static size_t headroom;
static _Atomic bool out_of_cpu_time;

/* What counts against RLIMIT_AS or RLIMIT_DATA now, or 0 if that cannot be found out. */
static size_t bytes_in_use(int resource)
{
    char text[160] = "", *field = text;
    CLEANUP(close) const int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
        return 0;

    size_t pages = 0;
    for (int fields = resource == RLIMIT_AS ? 1 : 6; fields > 0; fields--)
        pages = strtoul(field, &field, 10);
    return pages * (size_t)getpagesize();
}

static bool has_room(int resource, size_t bytes)
{
    const rlim_t limit = limit_get(resource);
    return limit == RLIM_INFINITY || bytes_in_use(resource) + bytes <= limit;
}

int ulimits_check_room(enum mapping kind, size_t bytes)
{
    const bool fits = has_room(RLIMIT_AS, bytes + headroom) &&
                      has_room(RLIMIT_DATA, (kind == MAPPING_PRIVATE ? bytes : 0) + headroom);
    return fits ? 0 : -ENOMEM;
}

/* Returns true if `bytes` more fit under both memory limits. Logs an error if not. */
static bool require_room(size_t bytes, const char *purpose)
{
    static const int resources[] = {RLIMIT_AS, RLIMIT_DATA};
    for (size_t i = 0; i < LENGTH(resources); i++) {
        if (!has_room(resources[i], bytes)) {
            log_error("cannot start: %s, and it takes %zu MiB %s", limit_describe(resources[i]),
                      howmany(bytes_in_use(resources[i]) + bytes, MIB), purpose);
            return false;
        }
    }
    return true;
}

/* By default a stack is as large as RLIMIT_STACK, which may be too little, or more than can be mapped. */
static void fix_thread_stacks(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

void ulimits_prepare(void)
{
    limit_catch_file_size();
    fix_thread_stacks();
    limit_require_stack("colld", MAIN_STACK_BYTES_MIN);
    if (!require_room(EARLY_BYTES, "just to read the settings"))
        _exit(EXIT_FAILURE);
}

static int prepare_memory(const struct config *config)
{
    const size_t rails = MAX(config->device_count, 1), peers = MAX(config->node_count, 1) - 1;
    const size_t ucp_workers = config->node_count ? (config->workers + 1) * rails : 0;
    headroom =
        HEAP_HEADROOM + ucp_workers * (UCP_WORKER_HEADROOM + MIN(peers, BUSY_PEERS_MAX) * PEER_HEADROOM);

    /* Each call allocates messages and packets. By default their pages would be faulted in each time. */
    mallopt(M_MMAP_THRESHOLD, (int)MIB);
    mallopt(M_TRIM_THRESHOLD, (int)(2 * MIB));
    /* Otherwise malloc reserves 64 MiB of address space for each thread. */
    if (limit_get(RLIMIT_AS) != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);

    /* The headroom counts twice, since the first job fills the pools that it is meant for. */
    const size_t stacks = (config->workers + HELPER_THREADS) * THREAD_STACK_BYTES;
    const size_t needed = stacks + ucp_workers * UCP_WORKER_START_BYTES + 2 * headroom;
    return require_room(needed, "to serve with these settings") ? 0 : -ENOMEM;
}

/* RLIMIT_FSIZE applies to memfds too. It must allow at least the smallest group's shared segment. */
static int check_file_size(void)
{
    const size_t least = shm_bytes(&(struct shm_header){.members = 1, .nodes = 1});
    if (limit_get(RLIMIT_FSIZE) >= least)
        return 0;
    log_error("cannot start: %s, and the shared memory of even one rank's group takes %zu KiB",
              limit_describe(RLIMIT_FSIZE), howmany(least, KIB));
    return -EFBIG;
}

static void await_cpu_time(int64_t spent)
{
    const struct timespec until = clock_timespec(spent);
    while (clock_nanosleep(CLOCK_PROCESS_PROF, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

static void *stop_before_cpu_limit(UNUSED void *context)
{
    const int64_t limit = (int64_t)limit_get(RLIMIT_CPU) * SECOND;
    const int64_t margin = MIN(MAX(limit / 10, SECOND / 2), CPU_MARGIN_MAX);

    await_cpu_time(limit - margin);
    out_of_cpu_time = true;
    log_error("stopping before the kernel kills the daemon: %s, and that is nearly used up",
              limit_describe(RLIMIT_CPU));
    kill(getpid(), SIGTERM);
    return NULL;
}

static int watch_cpu_time(void)
{
    struct rlimit cpu;
    signal(SIGXCPU, SIG_IGN);
    if (getrlimit(RLIMIT_CPU, &cpu) < 0 ||
        setrlimit(RLIMIT_CPU, &(struct rlimit){cpu.rlim_max, cpu.rlim_max}) < 0)
        return -errno;
    if (cpu.rlim_max > INT64_MAX / SECOND)
        return 0;

    /* The new thread blocks all signals. SIGTERM is blocked here too, so that it stays pending until the
     * event loop reads it. */
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    const int r = thread_start_detached("colld-cpu-time", stop_before_cpu_limit);
    sigaddset(&usual, SIGTERM);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return r;
}

int ulimits_start(const struct config *config)
{
    int r = check_file_size() ?: prepare_memory(config);
    if (r < 0)
        return r;

    r = watch_cpu_time();
    if (r < 0)
        log_error("cannot start: %s", limit_explain(-r));
    return r;
}

int ulimits_exit_status(void)
{
    return out_of_cpu_time ? EX_TEMPFAIL : EXIT_SUCCESS;
}
