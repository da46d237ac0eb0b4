/* The registered memory that segments are exchanged in. A data thread keeps some between calls, so that idle
 * groups hold none and busy ones fault none in. */
#pragma once

#include "daemon/transport/links/rails.h"

struct staging_buffer {
    struct staging_buffer *next;
    uint8_t *base;
    size_t bytes;
    struct registered registered;
};

/* Starts as zeros, but for `rails`. */
struct staging_buffer_pool {
    struct rails *rails;
    struct staging_buffer *spares, *abandoned;
    size_t spare_bytes, abandoned_count;
    bool ending; /* staging buffers are given back while UCX may still write to them, so none is unmapped */
};

/* NULL if out of memory. */
struct staging_buffer *staging_buffer_take(struct staging_buffer_pool *pool, size_t bytes);
/* Accepts NULL. */
void staging_buffer_give(struct staging_buffer_pool *pool, struct staging_buffer *staging_buffer);

/* For one that a peer may yet put to or get from, which nothing can prevent. Its pages are freed, but its
 * addresses are never used again. */
void staging_buffer_abandon(struct staging_buffer_pool *pool, struct staging_buffer *staging_buffer);

/* At the end of the process. The memory stays mapped. */
void staging_buffer_pool_forget(struct staging_buffer_pool *pool);
