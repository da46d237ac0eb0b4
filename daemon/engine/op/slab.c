/* The registered memory that segments are exchanged in. */
#include "daemon/engine/op/slab.h"

#include <sys/mman.h>
#include <utlist.h>

#include "daemon/resource/ulimits.h"

#define SLAB_BYTES_MIN (256 * KIB)
#define SPARE_BYTES_MAX (32 * MIB)
#define ABANDONED_REGISTERED_MAX 64

static void slab_free(struct slab_pool *pool, struct slab *slab)
{
    rails_unregister(pool->rails, &slab->registered);
    if (slab->base != MAP_FAILED)
        munmap(slab->base, slab->bytes);
    free(slab);
}

static void free_oldest_spare(struct slab_pool *pool)
{
    struct slab **oldest = &pool->spares;
    while ((*oldest)->next)
        oldest = &(*oldest)->next;
    pool->spare_bytes -= (*oldest)->bytes;
    slab_free(pool, TAKE(*oldest));
}

static struct slab *slab_new(struct slab_pool *pool, size_t bytes)
{
    /* Spares of other sizes give way. */
    while (ulimits_check_room(MAPPING_PRIVATE, bytes) < 0) {
        if (!pool->spares || pool->ending)
            return NULL;
        free_oldest_spare(pool);
    }

    struct slab *slab = malloc(sizeof(*slab));
    if (!slab)
        return NULL;
    *slab = (struct slab){
        .base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .bytes = bytes,
    };
    if (slab->base != MAP_FAILED && rails_register(pool->rails, slab->base, bytes, &slab->registered) == 0)
        return slab;
    slab_free(pool, slab);
    return NULL;
}

/* Sizes are powers of two, so that calls of many sizes share a few slabs. */
struct slab *slab_take(struct slab_pool *pool, size_t bytes)
{
    size_t rounded = SLAB_BYTES_MIN;
    while (rounded < bytes)
        rounded *= 2;

    struct slab *slab;
    LL_SEARCH_SCALAR(pool->spares, slab, bytes, rounded);
    if (!slab)
        return slab_new(pool, rounded);
    LL_DELETE(pool->spares, slab);
    pool->spare_bytes -= rounded;
    return slab;
}

/* The last to be given is the first to be taken, while it is still in the cache, and the last to be freed. */
void slab_give(struct slab_pool *pool, struct slab *slab)
{
    if (!slab)
        return;
    LL_PREPEND(pool->spares, slab);
    pool->spare_bytes += slab->bytes;

    while (pool->spares && pool->spare_bytes > SPARE_BYTES_MAX && !pool->ending)
        free_oldest_spare(pool);
}

/* RDMA pins what is registered, and fails the endpoint of a peer that reaches for what is not. So only the
 * latest stay registered, which are the ones that a peer could be late for. */
void slab_abandon(struct slab_pool *pool, struct slab *slab)
{
    madvise(slab->base, slab->bytes, MADV_DONTNEED);
    LL_APPEND(pool->abandoned, slab);

    struct slab *oldest = pool->abandoned;
    if (++pool->abandoned_count > ABANDONED_REGISTERED_MAX) {
        LL_DELETE(pool->abandoned, oldest);
        rails_unregister(pool->rails, &oldest->registered);
        free(oldest);
    }
}

void slab_pool_forget(struct slab_pool *pool)
{
    struct slab *slab, *next;
    LL_CONCAT(pool->spares, pool->abandoned);
    LL_FOREACH_SAFE(pool->spares, slab, next)
        free(slab);
}
