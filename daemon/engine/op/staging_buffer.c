/* The pool of registered memory in which segments are exchanged. */
#include "daemon/engine/op/staging_buffer.h"

#include <assert.h>
#include <sys/mman.h>
#include <utlist.h>

#include "daemon/resource/ulimits.h"

#define STAGING_BUFFER_BYTES_MIN (256 * KIB)
#define SPARE_BYTES_MAX (32 * MIB)
#define ABANDONED_REGISTERED_MAX 64

static void staging_buffer_free(struct staging_buffer_pool *pool, struct staging_buffer *buffer)
{
    rails_unregister(pool->rails, &buffer->registered);
    if (buffer->base != MAP_FAILED)
        munmap(buffer->base, buffer->bytes);
    free(buffer);
}

static void free_oldest_spare(struct staging_buffer_pool *pool)
{
    assert(pool->spares);
    struct staging_buffer **oldest = &pool->spares;
    while ((*oldest)->next)
        oldest = &(*oldest)->next;
    pool->spare_bytes -= (*oldest)->bytes;
    staging_buffer_free(pool, TAKE(*oldest));
}

static struct staging_buffer *staging_buffer_new(struct staging_buffer_pool *pool, size_t bytes)
{
    /* Free spare buffers until the new one fits within the process's limits. */
    while (ulimits_check_room(MAPPING_PRIVATE, bytes) < 0) {
        if (!pool->spares || pool->ending)
            return NULL;
        free_oldest_spare(pool);
    }

    struct staging_buffer *buffer = malloc(sizeof(*buffer));
    if (!buffer)
        return NULL;
    *buffer = (struct staging_buffer){
        .base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .bytes = bytes,
    };
    if (buffer->base != MAP_FAILED &&
        rails_register(pool->rails, buffer->base, bytes, &buffer->registered) == 0)
        return buffer;
    staging_buffer_free(pool, buffer);
    return NULL;
}

/* Sizes are powers of two, so that calls of many sizes share a few staging buffers. */
struct staging_buffer *staging_buffer_take(struct staging_buffer_pool *pool, size_t bytes)
{
    size_t rounded = STAGING_BUFFER_BYTES_MIN;
    while (rounded < bytes)
        rounded *= 2;

    struct staging_buffer *buffer;
    LL_SEARCH_SCALAR(pool->spares, buffer, bytes, rounded);
    if (!buffer)
        return staging_buffer_new(pool, rounded);
    LL_DELETE(pool->spares, buffer);
    pool->spare_bytes -= rounded;
    return buffer;
}

/* The pool is LIFO, so that a buffer is reused while it is in the cache. The oldest spare is freed first. */
void staging_buffer_give(struct staging_buffer_pool *pool, struct staging_buffer *buffer)
{
    if (!buffer)
        return;
    LL_PREPEND(pool->spares, buffer);
    pool->spare_bytes += buffer->bytes;

    while (pool->spares && pool->spare_bytes > SPARE_BYTES_MAX && !pool->ending)
        free_oldest_spare(pool);
}

/* With RDMA, registered memory stays pinned, but an access to unregistered memory fails the peer's
 * endpoint. So only the most recent buffers stay registered, since a late access can only be to one of
 * those. */
void staging_buffer_abandon(struct staging_buffer_pool *pool, struct staging_buffer *buffer)
{
    madvise(buffer->base, buffer->bytes, MADV_DONTNEED);
    LL_APPEND(pool->abandoned, buffer);

    struct staging_buffer *oldest = pool->abandoned;
    if (++pool->abandoned_count > ABANDONED_REGISTERED_MAX) {
        LL_DELETE(pool->abandoned, oldest);
        rails_unregister(pool->rails, &oldest->registered);
        free(oldest);
    }
}

void staging_buffer_pool_forget(struct staging_buffer_pool *pool)
{
    struct staging_buffer *buffer, *next;
    LL_CONCAT(pool->spares, pool->abandoned);
    LL_FOREACH_SAFE(pool->spares, buffer, next)
        free(buffer);
}
