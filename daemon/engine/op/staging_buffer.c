/* The registered memory that segments are exchanged in. */
#include "daemon/engine/op/staging_buffer.h"

#include <sys/mman.h>
#include <utlist.h>

#include "daemon/resource/ulimits.h"

#define STAGING_BUFFER_BYTES_MIN (256 * KIB)
#define SPARE_BYTES_MAX (32 * MIB)
#define ABANDONED_REGISTERED_MAX 64

static void staging_buffer_free(struct staging_buffer_pool *pool, struct staging_buffer *staging_buffer)
{
    rails_unregister(pool->rails, &staging_buffer->registered);
    if (staging_buffer->base != MAP_FAILED)
        munmap(staging_buffer->base, staging_buffer->bytes);
    free(staging_buffer);
}

static void free_oldest_spare(struct staging_buffer_pool *pool)
{
    struct staging_buffer **oldest = &pool->spares;
    while ((*oldest)->next)
        oldest = &(*oldest)->next;
    pool->spare_bytes -= (*oldest)->bytes;
    staging_buffer_free(pool, TAKE(*oldest));
}

static struct staging_buffer *staging_buffer_new(struct staging_buffer_pool *pool, size_t bytes)
{
    /* Spares of other sizes give way. */
    while (ulimits_check_room(MAPPING_PRIVATE, bytes) < 0) {
        if (!pool->spares || pool->ending)
            return NULL;
        free_oldest_spare(pool);
    }

    struct staging_buffer *staging_buffer = malloc(sizeof(*staging_buffer));
    if (!staging_buffer)
        return NULL;
    *staging_buffer = (struct staging_buffer){
        .base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .bytes = bytes,
    };
    if (staging_buffer->base != MAP_FAILED &&
        rails_register(pool->rails, staging_buffer->base, bytes, &staging_buffer->registered) == 0)
        return staging_buffer;
    staging_buffer_free(pool, staging_buffer);
    return NULL;
}

/* Sizes are powers of two, so that calls of many sizes share a few staging buffers. */
struct staging_buffer *staging_buffer_take(struct staging_buffer_pool *pool, size_t bytes)
{
    size_t rounded = STAGING_BUFFER_BYTES_MIN;
    while (rounded < bytes)
        rounded *= 2;

    struct staging_buffer *staging_buffer;
    LL_SEARCH_SCALAR(pool->spares, staging_buffer, bytes, rounded);
    if (!staging_buffer)
        return staging_buffer_new(pool, rounded);
    LL_DELETE(pool->spares, staging_buffer);
    pool->spare_bytes -= rounded;
    return staging_buffer;
}

/* The last to be given is the first to be taken, while it is still in the cache, and the last to be freed. */
void staging_buffer_give(struct staging_buffer_pool *pool, struct staging_buffer *staging_buffer)
{
    if (!staging_buffer)
        return;
    LL_PREPEND(pool->spares, staging_buffer);
    pool->spare_bytes += staging_buffer->bytes;

    while (pool->spares && pool->spare_bytes > SPARE_BYTES_MAX && !pool->ending)
        free_oldest_spare(pool);
}

/* RDMA pins what is registered, and fails the endpoint of a peer that reaches for what is not. So only the
 * latest stay registered, which are the ones that a peer could be late for. */
void staging_buffer_abandon(struct staging_buffer_pool *pool, struct staging_buffer *staging_buffer)
{
    madvise(staging_buffer->base, staging_buffer->bytes, MADV_DONTNEED);
    LL_APPEND(pool->abandoned, staging_buffer);

    struct staging_buffer *oldest = pool->abandoned;
    if (++pool->abandoned_count > ABANDONED_REGISTERED_MAX) {
        LL_DELETE(pool->abandoned, oldest);
        rails_unregister(pool->rails, &oldest->registered);
        free(oldest);
    }
}

void staging_buffer_pool_forget(struct staging_buffer_pool *pool)
{
    struct staging_buffer *staging_buffer, *next;
    LL_CONCAT(pool->spares, pool->abandoned);
    LL_FOREACH_SAFE(pool->spares, staging_buffer, next)
        free(staging_buffer);
}
