/* A mirror is a sliding window over a call's GPU buffers, kept in a pinned buffer. A download copies from the
 * GPU to it, and an upload copies back.
 *
 * The buffers are cut into batches, each of which has the next part of every block. The mirror holds up to
 * MIRROR_BATCHES of them. A stream and the host take turns on each batch:
 *
 *     stream:  download 0 ... download 7     upload 0, download 8     upload 1, download 9 ...
 *                  | arrived                     ^ released
 *     host:        +--> work on 0 ---------------+
 *
 * So the GPU's copies overlap the host's work. There are two ways to enqueue them:
 *
 * - *On demand*, on the pinned buffer's own stream. The host enqueues each step when it releases a batch.
 * - *Ahead*, on the program's stream. All steps are enqueued at once, and each waits for its batch's release.
 *   The host then needs no call to the driver, which might wait for this very stream. An upload that is
 *   enqueued cannot be withdrawn, so the output is downloaded too. A call that fails then uploads what was
 *   there. */
#pragma once

#include "client/lib/gpu/pinned.h"
#include "proto/local/blocks.h"

#define MIRROR_BATCHES 8

/* One of a call's buffers. */
struct mirrored {
    uint8_t *device; /* NULL if it is not mirrored */
    struct blocks blocks;
};

/* Set the first six fields, and zero the rest. */
struct mirror {
    struct pinned *pinned;
    bool is_ahead;
    void *stream;
    struct mirrored sides[SIDES]; /* if both are the same, they share their copy */
    size_t element_bytes;
    size_t unit; /* a block's part of a batch is a multiple of this many bytes */

    uint32_t batches, released;
    uint32_t first_step; /* of the pinned buffer's counters */
    _Atomic cuda_result error; /* of an enqueue; no copy is enqueued after it */
};

/* Cuts the buffers into batches, and reserves their steps. Makes no call to the driver. */
void mirror_plan(struct mirror *mirror);

/* Enqueues the first downloads or, ahead, every step. Another thread may use the mirror meanwhile. */
void mirror_start(struct mirror *mirror);

/* Returns true if the mirror cannot hold all batches at once. Otherwise each side's copy has its blocks back
 * to back. */
static inline bool mirror_wraps(const struct mirror *mirror)
{
    return mirror->batches > MIRROR_BATCHES;
}

/* Returns the start of a side's copy. */
uint8_t *mirror_host(const struct mirror *mirror, enum side side);

/* For a side whose blocks are equal. Returns the bytes of a block in each batch. */
size_t mirror_batch_bytes(const struct mirror *mirror, enum side side);

/* For such a side of a mirror that wraps. Each block has a ring of MIRROR_BATCHES, and then room for one
 * piece of a fragment. Returns the distance between the rings. */
size_t mirror_ring_stride(const struct mirror *mirror, enum side side);

/* Returns the mirror's error or its context's, without asking the driver. */
static inline cuda_result mirror_error(const struct mirror *mirror)
{
    return mirror->error ?: mirror->pinned->error;
}

/* Returns how many batches have arrived, or 0 after an error. */
uint32_t mirror_arrived(const struct mirror *mirror);

/* Waits until that many have. Returns false instead after an error, if `*stop` becomes true, or after
 * `longest`. */
bool mirror_await(struct mirror *mirror, uint32_t batches, const _Atomic bool *stop, int64_t longest);

/* Releases the batches before `end`. They must have arrived. */
void mirror_release(struct mirror *mirror, uint32_t end);

/* Copies a batch between a side's copy and a buffer that has all the blocks back to back. It copies an input
 * to `packed`, and an output from there. */
void mirror_transfer(const struct mirror *mirror, enum side side, uint32_t batch, uint8_t *packed);

/* Lets the stream go on without further results. Does nothing more if all batches have been released. */
void mirror_abandon(struct mirror *mirror);

/* Call this after mirror_abandon. Waits until the stream has stopped writing the output. Returns false as
 * mirror_await does.
 */
bool mirror_await_uploads(struct mirror *mirror, const _Atomic bool *stop);
