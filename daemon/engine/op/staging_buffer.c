/* The pool of memory in which segments are exchanged. */
#include "daemon/engine/op/staging_buffer.h"

#include <assert.h>
#include <sys/mman.h>
#include <utlist.h>

#include "daemon/resource/ulimits.h"
#include "daemon/util/timer.h"

#define STAGING_BUFFER_BYTES_MIN (256 * KIB)
#define SPARE_BYTES_MAX (32 * MIB)
/* By then, a peer that can be reached has heard of the failure. */
#define LATE_ACCESS_TIME SECOND

/* Frees all but the mapping. */
static void forget(struct staging_buffer *buffer)
{
    memory_unregister(&buffer->memory);
    charge_release(&buffer->charge);
    free(buffer);
}

static void free_spare(struct staging_buffer_pool *pool, struct staging_buffer *buffer)
{
    LL_DELETE(pool->spares, buffer);
    pool->spare_bytes -= buffer->memory.bytes;
    memory_unregister(&buffer->memory);
    munmap(buffer->memory.base, buffer->memory.bytes);
    forget(buffer);
}

static void free_oldest_spare(struct staging_buffer_pool *pool)
{
    assert(pool->spares);
    struct staging_buffer *oldest = pool->spares;
    while (oldest->next)
        oldest = oldest->next;
    free_spare(pool, oldest);
}

static struct staging_buffer *staging_buffer_new(struct staging_buffer_pool *pool, size_t bytes)
{
    /* Free spare buffers until the new one fits within the process's limits. */
    while (ulimits_check_room(MAPPING_PRIVATE, bytes) < 0) {
        if (!pool->spares || pool->ending)
            return NULL;
        free_oldest_spare(pool);
    }

    CLEANUP(free) struct staging_buffer *buffer = calloc(1, sizeof(*buffer));
    void *base =
        buffer ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (base == MAP_FAILED)
        return NULL;
    buffer->memory = memory_whole(base, bytes);
    return TAKE(buffer);
}

/* Sizes are powers of two, so that calls of many sizes share a few staging buffers. RDMA pins all of a
 * buffer, while TCP touches only what is used. */
int staging_buffer_take(struct staging_buffer_pool *pool, size_t bytes, const struct group_net *user,
                        struct staging_buffer **out)
{
    size_t rounded = STAGING_BUFFER_BYTES_MIN;
    while (rounded < bytes)
        rounded *= 2;

    struct staging_buffer *buffer;
    LL_SEARCH_SCALAR(pool->spares, buffer, memory.bytes, rounded);
    if (buffer) {
        LL_DELETE(pool->spares, buffer);
        pool->spare_bytes -= rounded;
        charge_release(&buffer->charge);
    } else if (!(buffer = staging_buffer_new(pool, rounded))) {
        return -ENOMEM;
    }

    buffer->last_user = user;
    if (account_charge(user->account, RESOURCE_MEMORY, pool->may_pin ? rounded : bytes, &buffer->charge) <
        0) {
        staging_buffer_give(pool, buffer);
        return -EDQUOT;
    }
    *out = buffer;
    return 0;
}

static void charge_as_idle(struct staging_buffer *buffer)
{
    charge_release(&buffer->charge);
    if (memory_is_pinned(&buffer->memory) &&
        account_charge_idle(buffer->last_user->account, buffer->memory.bytes, &buffer->charge) < 0)
        memory_unregister(&buffer->memory);
}

/* The pool is LIFO, so that a buffer is reused while it is in the cache. The oldest spare is freed first. */
void staging_buffer_give(struct staging_buffer_pool *pool, struct staging_buffer *buffer)
{
    if (!buffer)
        return;
    charge_as_idle(buffer);
    LL_PREPEND(pool->spares, buffer);
    pool->spare_bytes += buffer->memory.bytes;

    while (pool->spares && pool->spare_bytes > SPARE_BYTES_MAX && !pool->ending)
        free_oldest_spare(pool);
}

void staging_buffer_pool_drop_user(struct staging_buffer_pool *pool, const struct group_net *user)
{
    struct staging_buffer *spare, *next;
    LL_FOREACH_SAFE(pool->spares, spare, next)
        if (spare->last_user == user && memory_is_pinned(&spare->memory) && !pool->ending)
            free_spare(pool, spare);
}

/* An access to unregistered memory fails the whole link, and so makes other groups resume. The buffer
 * therefore stays registered for a moment. */
void staging_buffer_abandon(struct staging_buffer_pool *pool, struct staging_buffer *buffer)
{
    madvise(buffer->memory.base, buffer->memory.bytes, MADV_DONTNEED);
    charge_as_idle(buffer);
    buffer->abandoned = clock_now();
    LL_APPEND(pool->abandoned, buffer);
    timer_ensure(pool->expiry, LATE_ACCESS_TIME);
}

static void on_expiry(UNUSED int fd, UNUSED short what, void *context)
{
    struct staging_buffer_pool *pool = context;

    for (struct staging_buffer *oldest; (oldest = pool->abandoned); forget(oldest)) {
        const int64_t left = oldest->abandoned + LATE_ACCESS_TIME - clock_now();
        if (left > 0)
            return timer_ensure(pool->expiry, left);
        pool->abandoned = oldest->next;
    }
}

int staging_buffer_pool_open(struct staging_buffer_pool *pool, struct event_base *base, bool may_pin)
{
    pool->may_pin = may_pin;
    pool->expiry = evtimer_new(base, on_expiry, pool);
    return pool->expiry ? 0 : -ENOMEM;
}

void staging_buffer_pool_forget(struct staging_buffer_pool *pool)
{
    struct staging_buffer *buffer, *next;
    LL_CONCAT(pool->spares, pool->abandoned);
    LL_FOREACH_SAFE(pool->spares, buffer, next)
        forget(buffer);
    event_destroy(pool->expiry);
}
