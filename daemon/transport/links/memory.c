/* Registers memory on first use. */
#include "daemon/transport/links/memory.h"

#include <stdatomic.h>

#include "daemon/util/log.h"

#define PART_BYTES (16 * MIB)

struct memory_part {
    struct part_key {
        struct worker *worker;
        size_t offset;
    } key;
    UT_hash_handle hh;
    size_t pinned_bytes;
    struct registration registration; /* zeros if it failed, which is then not tried again */
};

static size_t pinned_max;
static _Atomic uint64_t pinned, registrations, refusals;

struct memory memory_in_parts(void *base, size_t bytes)
{
    return (struct memory){base, bytes, PART_BYTES, PTHREAD_MUTEX_INITIALIZER, NULL};
}

struct memory memory_whole(void *base, size_t bytes)
{
    return (struct memory){base, bytes, bytes, PTHREAD_MUTEX_INITIALIZER, NULL};
}

void memory_limit_pinning(size_t bytes)
{
    pinned_max = bytes;
}

struct pinning_stats memory_pinning_stats(void)
{
    return (struct pinning_stats){pinned, registrations, refusals};
}

static void refuse_pinning(size_t bytes, const char *why)
{
    pinned -= bytes;
    if (refusals++ == 0)
        log_warning("cannot register more memory for RDMA, so some data is copied instead: %s", why);
}

static void part_free(struct memory_part *part)
{
    worker_unregister(part->key.worker, &part->registration);
    pinned -= part->pinned_bytes;
    free(part);
}

/* Each part overlaps the next by one chunk, so a chunk never needs two. */
static struct memory_part *add_part(struct memory *memory, struct part_key key, bool pins)
{
    const size_t bytes = MIN(memory->part_bytes + RMA_CHUNK_BYTES_MAX, memory->bytes - key.offset);
    struct memory_part *part = calloc(1, sizeof(*part));
    if (!part)
        return NULL;
    part->key = key;

    if (pins && atomic_fetch_add(&pinned, bytes) + bytes > pinned_max) {
        refuse_pinning(bytes,
                       "the daemon has reached its limit on locked memory, or half of the node's memory");
        free(part);
        return NULL;
    }
    const int r = worker_register(key.worker, memory->base + key.offset, bytes, &part->registration);
    if (pins && r < 0) {
        refuse_pinning(bytes, "the adapter or the kernel refuses it");
    } else if (pins) {
        part->pinned_bytes = bytes;
        registrations++;
    }

    if (pins || r == 0)
        HASH_ADD(hh, memory->parts, key, sizeof(key), part);
    if (part->hh.tbl)
        return part;
    part_free(part);
    return NULL;
}

const struct registration *memory_register(struct memory *memory, const struct link *link, const void *at)
{
    if (!memory)
        return NULL;

    const size_t offset = (size_t)((const uint8_t *)at - memory->base);
    const struct part_key key = {links_worker(link->links),
                                 MIN(offset, memory->bytes - 1) / memory->part_bytes * memory->part_bytes};
    struct memory_part *part;

    pthread_mutex_lock(&memory->lock);
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the key has no padding */
    HASH_FIND(hh, memory->parts, &key, sizeof(key), part);
    part = part ?: add_part(memory, key, rail_is_rdma(link->rail));
    pthread_mutex_unlock(&memory->lock);
    return part && part->registration.handle ? &part->registration : NULL;
}

void memory_unregister(struct memory *memory)
{
    struct memory_part *part = memory->parts;
    HASH_CLEAR(hh, memory->parts);
    for (struct memory_part *next; part; part = next) {
        next = part->hh.next;
        part_free(part);
    }
}

bool memory_is_pinned(const struct memory *memory)
{
    const struct memory_part *part = memory->parts;
    while (part && !part->pinned_bytes)
        part = part->hh.next;
    return part != NULL;
}
