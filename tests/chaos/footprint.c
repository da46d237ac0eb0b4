/* Measures a daemon's descriptors and memory. */
#include "tests/chaos/footprint.h"

/* Descriptors and memfds must return exactly to their first counts. That takes until idle links have closed,
 * plus 500 ms during which their descriptors stay reserved. Memory need not return. The heap stays at its
 * peak of about 2 MiB, plus up to 2 MiB for the history of the groups that have ended. Outside it, the one
 * data thread keeps up to 32 MiB of spare staging buffers, and UCX keeps its buffer pools. */
#define KEPT_HEAP_BYTES (4 * MIB + 2 * MIB)
#define KEPT_MAPPED_BYTES (32 * MIB + 8 * MIB)

/* A sanitizer holds on to what is freed. ASan looks for leaks itself, as the daemon exits. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#else
#define SANITIZED false
#endif

void footprint_prepare(void)
{
    /* Puts every thread's small allocations in one heap, where spare staging buffers cannot hide a leak. */
    setenv("MALLOC_ARENA_MAX", "1", 1);
    /* Meson sets this, and it makes resident the megabytes of UCX's pools that are never used. */
    unsetenv("MALLOC_PERTURB_");
}

struct footprint footprint_of(int node)
{
    const pid_t pid = node_daemon(node);
    struct footprint footprint = {.descriptors = count_descriptors(pid)};
    char path[32], line[512];
    bool in_heap = false;

    snprintf(path, sizeof(path), "/proc/%d/smaps", pid);
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    while (fgets(line, sizeof(line), file)) {
        footprint.memfds += strstr(line, "/memfd:") != NULL;
        in_heap |= strstr(line, "[heap]") != NULL;
        if (strncmp(line, "Anonymous:", strlen("Anonymous:")) != 0)
            continue;
        const size_t bytes = strtoul(line + strlen("Anonymous:"), NULL, 10) * KIB;
        *(in_heap ? &footprint.heap_bytes : &footprint.mapped_bytes) += bytes;
        in_heap = false;
    }
    fclose(file);
    return footprint;
}

static bool is_within(struct footprint now, struct footprint start)
{
    const bool memory_is_back = now.heap_bytes <= start.heap_bytes + KEPT_HEAP_BYTES &&
                                now.mapped_bytes <= start.mapped_bytes + KEPT_MAPPED_BYTES;
    return now.descriptors <= start.descriptors && now.memfds <= start.memfds &&
           (SANITIZED || memory_is_back);
}

void footprint_await(int node, struct footprint start)
{
    const int64_t until = clock_now() + TEST_TIMEOUT;
    struct footprint now;
    while (!is_within(now = footprint_of(node), start) && clock_now() < until)
        usleep(50000);

    fprintf(stderr,
            "%s: descriptors %zu -> %zu, memfds %zu -> %zu, heap %zu -> %zu KiB, mapped %zu -> %zu KiB\n",
            cluster.nodes[node].name, start.descriptors, now.descriptors, start.memfds, now.memfds,
            start.heap_bytes / KIB, now.heap_bytes / KIB, start.mapped_bytes / KIB, now.mapped_bytes / KIB);
    assert_true(is_within(now, start));
}
