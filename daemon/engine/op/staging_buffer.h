/* Staging buffers: the memory in which segments are exchanged. Each data thread keeps a pool of them, so that
 * idle groups hold no memory, and busy groups take no page faults and register nothing.
 *
 * A buffer counts against the limit of the user who has it. A spare stays pinned for RDMA only while that
 * limit has room for it, and until its last group ends. */
#pragma once

#include "daemon/engine/op/group_net.h"

struct staging_buffer {
    struct staging_buffer *next;
    struct memory memory;
    struct charge charge;
    const struct group_net *last_user;
    int64_t abandoned; /* when it was */
};

/* A zeroed pool is ready for use, unless buffers may be abandoned. */
struct staging_buffer_pool {
    struct staging_buffer *spares, *abandoned;
    size_t spare_bytes;
    struct event *expiry; /* of abandoned buffers */
    bool may_pin; /* the thread has an RDMA rail */
    bool ending; /* shutting down: UCX may still write to returned buffers, so none is unmapped */
};

/* Prepares a zeroed pool for a data thread. Returns 0 or -ENOMEM. */
int staging_buffer_pool_open(struct staging_buffer_pool *pool, struct event_base *base, bool may_pin);

/* Gets a buffer of at least `bytes` for a group, reusing a spare if possible. Returns 0, -EDQUOT or
 * -ENOMEM. */
int staging_buffer_take(struct staging_buffer_pool *pool, size_t bytes, const struct group_net *user,
                        struct staging_buffer **out);
/* Returns a buffer to the pool, which may free its oldest spares. Accepts NULL. */
void staging_buffer_give(struct staging_buffer_pool *pool, struct staging_buffer *buffer);

/* Disposes of a buffer that a peer may still put to or get from, since such an access cannot be prevented.
 * Its pages are freed, but its addresses are never reused. */
void staging_buffer_abandon(struct staging_buffer_pool *pool, struct staging_buffer *buffer);

/* Frees the pinned spares that a group was the last to use. */
void staging_buffer_pool_drop_user(struct staging_buffer_pool *pool, const struct group_net *user);

/* Frees the pool's bookkeeping at process exit, once no transfer is in flight. The buffers stay mapped. */
void staging_buffer_pool_forget(struct staging_buffer_pool *pool);
