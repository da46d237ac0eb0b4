/* The stand-in's memory. An allocation on a device is an address range that faults, followed by its contents.
 */
#include <sys/mman.h>
#include <utlist.h>

#include "tests/gpu/stand_in/stand_in.h"

enum kind {
    DEVICE,
    POOL, /* the same, but of no context */
    MANAGED,
    REGISTERED,
};

static struct range {
    struct range *next;
    enum kind kind;
    struct context *context;
    uint8_t *start, *contents;
    size_t bytes;
} * ranges;

static struct range *range_at(uint64_t address)
{
    struct range *range = ranges;
    while (range && address - (uintptr_t)range->start >= range->bytes)
        range = range->next;
    return range;
}

static void range_add(struct range value)
{
    struct range *range = malloc(sizeof(*range));
    *range = value;
    LL_PREPEND(ranges, range);
}

static size_t mapped_bytes(size_t bytes)
{
    return roundup(bytes, (size_t)getpagesize());
}

static void range_remove(struct range *range)
{
    if (range->kind != REGISTERED)
        munmap(range->start, 2 * mapped_bytes(range->bytes));
    LL_DELETE(ranges, range);
    free(range);
}

void *memory_reach(uint64_t address, size_t bytes, bool *is_pageable)
{
    const struct range *range = range_at(address);

    *is_pageable = !range;
    if (!range)
        return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    const size_t offset = address - (uintptr_t)range->start;
    return bytes <= range->bytes - offset ? range->contents + offset : NULL;
}

void memory_reset(const struct context *context)
{
    struct range *range, *next;
    LL_FOREACH_SAFE(ranges, range, next)
        if (range->context == context)
            range_remove(range);
}

static int allocate(enum kind kind, uint64_t *address, size_t bytes)
{
    ENTER(NEEDS_CONTEXT);
    if (!bytes)
        return CU_INVALID_VALUE;

    const size_t half = mapped_bytes(bytes);
    uint8_t *start = mmap(NULL, 2 * half, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return CU_OUT_OF_MEMORY;
    uint8_t *contents = kind == MANAGED ? start : start + half;
    mprotect(contents, half, PROT_READ | PROT_WRITE);
    madvise(contents, half, MADV_DONTFORK);
    range_add((struct range){NULL, kind, context_current(), start, contents, bytes});
    *address = (uintptr_t)start;
    return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes)
{
    return allocate(DEVICE, address, bytes);
}

int cuMemAllocAsync(uint64_t *address, size_t bytes, UNUSED void *stream)
{
    return allocate(POOL, address, bytes);
}

int cuMemAllocManaged(uint64_t *address, size_t bytes, UNUSED unsigned flags)
{
    return allocate(MANAGED, address, bytes);
}

static int release(uint64_t address, bool is_registered)
{
    ENTER(NEEDS_CONTEXT);
    struct range *range = range_at(address);
    if (!range || (uintptr_t)range->start != address || (range->kind == REGISTERED) != is_registered)
        return is_registered ? CU_NOT_REGISTERED : CU_INVALID_VALUE;

    driver.is_exclusive = true;
    const int error = streams_synchronize(range->context);
    driver.is_exclusive = false;
    pthread_cond_broadcast(&driver.changed);
    range_remove(range);
    return error;
}

int cuMemFree_v2(uint64_t address)
{
    return release(address, false);
}

int cuMemHostRegister_v2(void *memory, size_t bytes, UNUSED unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    const char *limit = getenv("STAND_IN_PINNED_MIB");
    size_t pinned = bytes;

    for (const struct range *range = ranges; range; range = range->next) {
        if (range->start < (uint8_t *)memory + bytes && (uint8_t *)memory < range->start + range->bytes)
            return CU_ALREADY_REGISTERED;
        pinned += range->kind == REGISTERED ? range->bytes : 0;
    }
    if (limit && pinned > strtoul(limit, NULL, 10) * MIB)
        return CU_OUT_OF_MEMORY;
    range_add((struct range){NULL, REGISTERED, context_current(), memory, memory, bytes});
    return 0;
}

int cuMemHostUnregister(void *memory)
{
    return release((uintptr_t)memory, true);
}

int cuMemHostGetDevicePointer_v2(uint64_t *address, void *memory, UNUSED unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    const struct range *range = range_at((uintptr_t)memory);
    if (!range || range->kind != REGISTERED)
        return CU_INVALID_VALUE;
    *address = (uintptr_t)memory;
    return 0;
}

/* As in the real driver, a pointer that it does not know is no error, and this needs no context. */
int cuPointerGetAttributes(unsigned count, int *attributes, void **values, uint64_t address)
{
    enum {
        CONTEXT = 1,
        MEMORY_TYPE = 2,
        IS_MANAGED = 8,
        DEVICE_ORDINAL = 9,
        RANGE_START = 11,
        RANGE_SIZE = 12,
    };

    ENTER(NEEDS_INIT);
    const struct range *range = range_at(address);
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == CONTEXT)
            *(void **)values[i] = range && range->kind != POOL ? range->context : NULL;
        else if (attributes[i] == MEMORY_TYPE)
            *(unsigned *)values[i] = !range ? 0 : range->kind == REGISTERED ? 1 : 2;
        else if (attributes[i] == IS_MANAGED)
            *(unsigned *)values[i] = range && range->kind == MANAGED;
        else if (attributes[i] == DEVICE_ORDINAL)
            *(int *)values[i] = range ? range->context->device : -2;
        else if (attributes[i] == RANGE_START)
            *(uint64_t *)values[i] = range ? (uintptr_t)range->start : 0;
        else if (attributes[i] == RANGE_SIZE)
            *(size_t *)values[i] = range ? range->bytes : 0;
        else
            return CU_INVALID_VALUE;
    }
    return 0;
}
