/* colld_alloc's memory, and how the daemon comes to know it. */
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

/* A call's buffers. While it is active, colld_free puts off releasing the blocks that they lie in.
 *
 * It starts as zeros, and one thread uses it at a time. It remembers its buffers from call to call, since
 * programs repeat themselves, and a repeated call takes no lock. */
struct hold {
    void *pointers[SIDES];
    size_t bytes[SIDES];
    uint64_t changes;
    _Atomic bool active;
    _Atomic bool awaited; /* by a block that has been freed */
    struct buffer buffers[SIDES];
};

/* Fills in `hold->buffers`, and makes the hold active. A block that has been freed counts as overrun, unless
 * `earlier`, which may be NULL, has held it since before that. */
void memory_hold(struct hold *hold, void *const pointers[SIDES], const size_t bytes[SIDES],
                 const struct hold *earlier);

/* Ends the hold, and puts it back to zeros. It must not be moved or freed without this. */
void memory_forget(struct hold *hold);

/* Ends the hold, and releases any freed block that was waiting only for it.
 *
 * There is no fence here, which small calls would feel. So a free at this very moment may see the hold as
 * active and not be seen. Its block is then released when the hold is next used or forgotten. */
static inline void memory_release(struct hold *hold)
{
    atomic_store_explicit(&hold->active, false, memory_order_release);
    if (atomic_load_explicit(&hold->awaited, memory_order_relaxed))
        memory_forget(hold);
}

/* Passes a held buffer's arena to the daemon, unless it has it already. */
colld_status memory_share(const struct buffer *buffer, struct connection *connection, place *out);
/* colld_alloc and memory_share in one. If the daemon refuses an arena, it tries smaller ones. */
colld_status memory_alloc_shared(size_t bytes, struct connection *connection, void **memory, place *out);
