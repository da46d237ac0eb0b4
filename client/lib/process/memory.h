/* The allocator behind colld_alloc, and the registration of its arenas with the daemon as regions. */
#pragma once

#include "client/lib/process/connection.h"
#include "proto/shm/layout.h"

/* What kind of memory a buffer is. */
struct buffer {
    struct arena *arena; /* NULL for private memory */
    size_t offset;
    bool overruns; /* it does not lie within one live allocation */

    /* For memory.c, under its lock. A block lists the buffers that were last found in it. */
    struct buffer *prev, *next;
    struct block *block;
    struct hold *hold;
};

/* A reference to a call's buffers. While it is active, colld_free defers releasing their blocks.
 *
 * It starts zeroed, and one thread uses it at a time. It caches the last lookup, so a call that repeats
 * the same buffers takes no lock. */
struct hold {
    void *pointers[SIDES];
    size_t bytes[SIDES];
    uint64_t changes;
    _Atomic bool active;
    _Atomic bool awaited; /* a freed block is waiting for this hold to end */
    struct buffer buffers[SIDES];
};

/* Fills in `hold->buffers`, and makes the hold active. A block that has been freed counts as overrun, unless
 * `earlier`, which may be NULL, has held it since before that. */
void memory_hold(struct hold *hold, void *const pointers[SIDES], const size_t bytes[SIDES],
                 const struct hold *earlier);

/* Ends the hold and zeroes it. Call this before moving or freeing a hold. */
void memory_forget(struct hold *hold);

/* Ends the hold, and releases any freed block that was waiting only for it.
 *
 * There is no fence here, because it would slow small calls. So a concurrent colld_free may see the hold
 * as active while this misses `awaited`. That block is released when the hold is next used or forgotten. */
static inline void memory_release(struct hold *hold)
{
    atomic_store_explicit(&hold->active, false, memory_order_release);
    if (atomic_load_explicit(&hold->awaited, memory_order_relaxed))
        memory_forget(hold);
}

/* Returns true if an arena has this id. */
bool memory_has_arena(uint32_t id);

/* Returns the region and offset of a buffer that has an arena. */
place memory_place(const struct buffer *buffer);

/* Registers a held buffer's arena with the daemon, unless that is already done. */
colld_status memory_share(const struct buffer *buffer, struct connection *connection);

/* Does colld_alloc and memory_share, retrying with smaller arenas if the daemon refuses one. The caller
 * frees `*memory` with colld_free. Sets the `arena` and `offset` of `buffer`. */
colld_status memory_alloc_shared(size_t bytes, struct connection *connection, void **memory,
                                 struct buffer *buffer);
