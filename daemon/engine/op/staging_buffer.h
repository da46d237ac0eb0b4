/* Staging buffers: the registered memory in which segments are exchanged. Each data thread keeps a pool of
 * them, so that idle groups hold no memory and busy groups take no page faults. */
#pragma once

#include "daemon/transport/links/rails.h"

struct staging_buffer {
    struct staging_buffer *next;
    uint8_t *base;
    size_t bytes;
    struct registered registered;
};

/* Zero-initialize it, and set `rails`. */
struct staging_buffer_pool {
    struct rails *rails;
    struct staging_buffer *spares, *abandoned;
    size_t spare_bytes, abandoned_count;
    bool ending; /* shutting down: UCX may still write to returned buffers, so none is unmapped */
};

/* Returns a buffer of at least `bytes`, reusing a spare if possible. Returns NULL if out of memory. */
struct staging_buffer *staging_buffer_take(struct staging_buffer_pool *pool, size_t bytes);
/* Returns a buffer to the pool, which may free its oldest spares. Accepts NULL. */
void staging_buffer_give(struct staging_buffer_pool *pool, struct staging_buffer *buffer);

/* Disposes of a buffer that a peer may still put to or get from, since such an access cannot be prevented.
 * Its pages are freed, but its addresses are never reused. */
void staging_buffer_abandon(struct staging_buffer_pool *pool, struct staging_buffer *buffer);

/* Frees the pool's bookkeeping at process exit. The buffers stay mapped. */
void staging_buffer_pool_forget(struct staging_buffer_pool *pool);
