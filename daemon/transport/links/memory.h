/* Memory that transfers may use in place: a region, a shared segment or a staging buffer.
 *
 * It is registered with a worker on first use, and stays so until its owner is done with it. RDMA pins what
 * it registers, so large memory is registered in parts. Pages that no call uses then stay untouched, and no
 * registration holds a data thread up for long. */
#pragma once

#include <pthread.h>

#include "daemon/transport/links/links.h"

/* The longest range that one rendezvous, put or get moves. Only its completion shows that the link is alive,
 * so it must not take long. */
#define RMA_CHUNK_BYTES_MAX MIB

struct memory {
    uint8_t *base;
    size_t bytes;
    size_t part_bytes;
    pthread_mutex_t lock; /* several data threads may use a region */
    struct memory_part *parts;
};

/* Returns memory that is registered in parts, of which nothing is registered yet. */
struct memory memory_in_parts(void *base, size_t bytes);
/* Likewise, for memory that is registered whole. */
struct memory memory_whole(void *base, size_t bytes);

static inline bool memory_contains(const struct memory *memory, const void *at, size_t bytes)
{
    const size_t offset = (uintptr_t)at - (uintptr_t)memory->base;
    return offset < memory->bytes && bytes <= memory->bytes - offset;
}

/* Returns a registration with the link's worker that covers RMA_CHUNK_BYTES_MAX from `at`, or all that
 * follows it. Returns NULL if `memory` is NULL or cannot be registered. Call it on the link's thread. */
const struct registration *memory_register(struct memory *memory, const struct link *link, const void *at);

/* Undoes every registration. No transfer may use the memory. Any thread may call it, unless the memory is
 * registered with a TCP worker. */
void memory_unregister(struct memory *memory);

/* Returns true if any part is registered for RDMA. Only for memory that one thread uses. */
bool memory_is_pinned(const struct memory *memory);

/* Limits the bytes that all RDMA registrations pin together. Call it before the data threads start. */
void memory_limit_pinning(size_t bytes);

/* Counts of RDMA registrations in this process. */
struct pinning_stats {
    uint64_t bytes; /* now */
    uint64_t registrations, refusals; /* ever */
};

/* Any thread may call it. */
struct pinning_stats memory_pinning_stats(void);
