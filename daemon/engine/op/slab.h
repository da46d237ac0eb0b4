/* The registered memory that segments are exchanged in. A data thread keeps some between calls, so that idle
 * groups hold none and busy ones fault none in. */
#pragma once

#include "daemon/transport/links/rails.h"

struct slab {
    struct slab *next;
    uint8_t *base;
    size_t bytes;
    struct registered registered;
};

/* Starts as zeros, but for `rails`. */
struct slab_pool {
    struct rails *rails;
    struct slab *spares, *abandoned;
    size_t spare_bytes, abandoned_count;
    bool ending; /* slabs are given back while UCX may still write to them, so none is unmapped */
};

/* NULL if out of memory. */
struct slab *slab_take(struct slab_pool *pool, size_t bytes);
/* Accepts NULL. */
void slab_give(struct slab_pool *pool, struct slab *slab);

/* For one that a peer may yet put to or get from, which nothing can prevent. Its pages are freed, but its
 * addresses are never used again. */
void slab_abandon(struct slab_pool *pool, struct slab *slab);

/* At the end of the process. The memory stays mapped. */
void slab_pool_forget(struct slab_pool *pool);
