/* Gives the daemon's mappings the red zones that ASan gives only to the heap. */
#include "tests/fuzz/mappings.h"

#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <utlist.h>

#include "tests/fuzz/fibers.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/wrap.h"

#define GUARD_BYTES (64 * MIB)
/* A larger mapping is refused. That keeps inputs quick, and tests the daemon's handling of ENOMEM. */
#define MAPPING_BYTES_MAX (64 * MIB)

static struct mapping {
    struct mapping *next;
    uint8_t *base;
    size_t bytes;
} * mappings;

/* What the last page has beyond the mapping. */
static size_t slack_of(const struct mapping *mapping)
{
    return roundup(mapping->bytes, (size_t)getpagesize()) - mapping->bytes;
}

/* mmap has this name when large file offsets are enabled, as they are under meson. */
WRAP(void *, mmap64, void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    if (!fiber_is_running() || address)
        return __real_mmap64(address, bytes, protection, flags, fd, offset);
    if (bytes > MAPPING_BYTES_MAX) {
        errno = ENOMEM;
        return MAP_FAILED;
    }

    uint8_t *guarded =
        __real_mmap64(NULL, bytes + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct mapping *mapping = malloc(sizeof(*mapping));
    REQUIRE(guarded != MAP_FAILED && mapping);
    *mapping = (struct mapping){.base = guarded + GUARD_BYTES, .bytes = bytes};
    LL_PREPEND(mappings, mapping);
    ASAN_POISON_MEMORY_REGION(mapping->base + bytes, slack_of(mapping));
    return __real_mmap64(mapping->base, bytes, protection, flags | MAP_FIXED, fd, offset);
}

WRAP(int, munmap, void *address, size_t bytes)
{
    struct mapping *mapping;
    LL_SEARCH_SCALAR(mappings, mapping, base, address);
    if (!mapping)
        return __real_munmap(address, bytes);

    REQUIRE(bytes == mapping->bytes);
    ASAN_UNPOISON_MEMORY_REGION(mapping->base + bytes, slack_of(mapping));
    LL_DELETE(mappings, mapping);
    free(mapping);
    return __real_munmap((uint8_t *)address - GUARD_BYTES, bytes + 2 * GUARD_BYTES);
}

void mappings_reset(void)
{
    while (mappings)
        __wrap_munmap(mappings->base, mappings->bytes);
}
