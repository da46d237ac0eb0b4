/* Stages a call's GPU buffers through the host, by one of two routes:
 *
 * - *Streamed.* The member works on a mirror of the buffers, as it would on private memory. The downloads,
 *   the exchange and the uploads overlap. This needs a thread that stays in the call, and equal blocks.
 * - *Bounced.* The whole input is downloaded to a bounce buffer before the call, and the output is uploaded
 *   from one after it. Each passes through a mirror of its own.
 *
 * Either way, the daemon and the other ranks see an ordinary call. */
#pragma once

#include "client/lib/gpu/mirror.h"
#include "client/lib/op/group.h"
#include "proto/local/member.h"

struct staging {
    bool is_streamed;
    void *context;
    struct connection *connection;
    const _Atomic bool *stop; /* ends a wait for a stream */
    uint8_t *devices[SIDES]; /* NULL for a buffer that the host can reach */
    struct mirror mirrors[SIDES]; /* a streamed call has only the first */
    uint32_t admitted; /* batches that the member has been given */
};

/* These functions set colld_last_error when they fail. */

/* Call this on the program's thread, when it makes a call without a stream. Sets `*context` to that of a
 * buffer on a GPU, or to NULL if there is none. Waits for that GPU's default stream, since cudaMemcpy and
 * cudaMemset may return before they have written. */
colld_status staging_survey(void *const buffers[SIDES], void **context);

/* Prepares to copy on demand. Sets `*out` to NULL if no buffer is on a GPU. `attended` says that a thread
 * will stay in the call. */
colld_status staging_new(const struct coll_args *args, struct colld_group *group, bool attended,
                         struct staging **out);

/* Prepares a zeroed `staging` to enqueue its copies ahead, on `stream`. Borrows `pinned`. Unless this fails,
 * call staging_enqueue next. The stream then waits until staging_finish, even if no buffer is on a GPU. */
colld_status staging_plan_ahead(struct staging *staging, const struct coll_args *args, uint32_t group_size,
                                bool attended, struct pinned *pinned, void *stream);
void staging_enqueue(struct staging *staging);

/* Waits until the call can be posted. For a streamed call, points `args` at the mirror. */
colld_status staging_begin(struct staging *staging, struct coll_args *args);

/* Returns true if that buffer is on a GPU, and goes through a bounce buffer. Accepts NULL. */
static inline bool staging_bounces(const struct staging *staging, enum side side)
{
    return staging && !staging->is_streamed && staging->devices[side];
}

/* Downloads such an input, with its blocks back to back. */
colld_status staging_download(struct staging *staging, uint8_t *packed);

/* For a streamed call, before member_begin. Tells the member what its buffers are like. */
void staging_describe(const struct staging *staging, struct member_work *work);

/* For a streamed call, around each member_step. Gives the member the fragments that have arrived, and
 * releases those that it has finished. */
void staging_admit(struct staging *staging, struct member_work *work);
void staging_release(struct staging *staging, const struct member_work *work, bool with_daemon);

/* Returns true if the member may be waiting for a download, which wakes nobody. */
static inline bool staging_is_arriving(const struct staging *staging)
{
    return staging->is_streamed && staging->admitted < staging->mirrors[0].batches;
}

/* Fails if the GPU has failed. */
colld_status staging_check(struct staging *staging);

/* Uploads the rest of a successful call's output. That is `packed` if the output bounces. */
colld_status staging_upload(struct staging *staging, const struct member_work *work, const uint8_t *packed);

/* Lets the stream go on, and waits until it has stopped writing the output. May be called twice. */
void staging_finish(struct staging *staging);

/* Does staging_finish, and frees a staging from staging_new. Does not free one that is enqueued ahead.
 * Accepts NULL. */
void staging_put(struct staging *staging);
