/* Cuts GPU buffers into batches, and enqueues their copies. */
#include "client/lib/gpu/mirror.h"

#include <sched.h>
#include <string.h>

#include "proto/base/relax.h"
#include "proto/base/waiting.h"

/* Smaller copies do not repay their calls to the driver. */
#define BATCH_BYTES_MIN (256 * KIB)
/* All but one batch of a mirror must cover the largest pipeline segment, since the daemon may read all of
 * that before it delivers anything. */
#define BATCH_BYTES_MAX (4 * MIB - 64 * KIB)
#define SLEEP_TIME_MAX MILLISECOND

_Static_assert(2 * CELL_BYTES + BATCH_BYTES_MAX * MIRROR_BATCHES <= PINNED_SIDE_BYTES, "the rings fit");

static bool shares_copy(const struct mirror *mirror)
{
    return mirror->sides[INPUT].device == mirror->sides[OUTPUT].device && mirror->unit == CELL_BYTES;
}

uint8_t *mirror_host(const struct mirror *mirror, enum side side)
{
    return mirror->pinned->memory->sides[shares_copy(mirror) ? INPUT : side];
}

static size_t part_bytes(const struct mirror *mirror, size_t block_bytes)
{
    return roundup(howmany(block_bytes, mirror->batches), mirror->unit);
}

size_t mirror_batch_bytes(const struct mirror *mirror, enum side side)
{
    return part_bytes(mirror, mirror->sides[side].blocks.each * mirror->element_bytes);
}

/* Pieces of fragments cross the end of a ring only if they are cut at PIECE_UNIT. */
static size_t ring_room(const struct mirror *mirror, enum side side, size_t part)
{
    const size_t piece_max = roundup(CELL_BYTES / mirror->sides[side].blocks.number, PIECE_UNIT) + PIECE_UNIT;
    return MIRROR_BATCHES * part + (mirror->unit == PIECE_UNIT ? piece_max : 0);
}

size_t mirror_ring_stride(const struct mirror *mirror, enum side side)
{
    return ring_room(mirror, side, mirror_batch_bytes(mirror, side));
}

static bool is_contiguous(const struct blocks *blocks)
{
    for (uint64_t i = 0, end = 0; blocks->extents && i < blocks->number; end += blocks->extents[i++].count)
        if (blocks->extents[i].count && blocks->extents[i].offset != end)
            return false;
    return true;
}

static uint32_t count_batches(const struct mirror *mirror)
{
    size_t batches = 1;
    for (const struct mirrored *side = mirror->sides; side < mirror->sides + SIDES; side++) {
        const size_t bytes = side->device ? side->blocks.total * mirror->element_bytes : 0;
        const size_t fewest = howmany(bytes, BATCH_BYTES_MAX - side->blocks.number * mirror->unit);
        batches = MAX(batches, MAX(fewest, MIN(bytes / BATCH_BYTES_MIN, MIRROR_BATCHES)));
    }
    return (uint32_t)batches;
}

/* A batch needs a part of every block only if the host works through the blocks side by side. */
void mirror_plan(struct mirror *mirror)
{
    mirror->batches = count_batches(mirror);
    for (struct mirrored *side = mirror->sides; side < mirror->sides + SIDES; side++)
        if (side->device && (mirror->batches == 1 || mirror->unit == 1) && is_contiguous(&side->blocks))
            side->blocks = (struct blocks){1, side->blocks.total, side->blocks.total, NULL};
    mirror->first_step = mirror->pinned->steps;
    mirror->pinned->steps += mirror->batches + 1;
}

/* One block's part of a batch. Start with `block_host` at mirror_host, and the rest zero. */
struct part {
    uint32_t next_block;
    uint8_t *block_host;
    size_t block_packed;

    uint8_t *device, *host;
    size_t packed; /* its offset, if the blocks were back to back */
    size_t bytes;
};

/* Moves on to the next part that is not empty. Returns false if there is none. */
static bool next_part(const struct mirror *mirror, enum side side, uint32_t batch, struct part *part)
{
    const struct mirrored *buffer = &mirror->sides[side];

    while (buffer->device && part->next_block < buffer->blocks.number) {
        const struct extent extent = blocks_at(&buffer->blocks, part->next_block++);
        const size_t block_bytes = extent.count * mirror->element_bytes,
                     width = part_bytes(mirror, block_bytes);
        const size_t offset = MIN(batch * width, block_bytes);

        part->device = buffer->device + extent.offset * mirror->element_bytes + offset;
        part->host = part->block_host + (mirror_wraps(mirror) ? batch % MIRROR_BATCHES * width : offset);
        part->packed = part->block_packed + offset;
        part->bytes = MIN(width, block_bytes - offset);
        part->block_host += mirror_wraps(mirror) ? ring_room(mirror, side, width) : block_bytes;
        part->block_packed += block_bytes;
        if (part->bytes)
            return true;
    }
    return false;
}

#define FOR_EACH_PART(part, mirror, side, batch) \
    for (struct part part = {.block_host = mirror_host(mirror, side)}; \
         next_part(mirror, side, batch, &(part));)

void mirror_transfer(const struct mirror *mirror, enum side side, uint32_t batch, uint8_t *packed)
{
    FOR_EACH_PART(part, mirror, side, batch) {
        if (side == INPUT)
            memcpy(packed + part.packed, part.host, part.bytes);
        else
            memcpy(part.host, packed + part.packed, part.bytes);
    }
}

static void note(struct mirror *mirror, cuda_result error)
{
    if (error && !mirror->error)
        mirror->error = error;
}

static void enqueue_copy(struct mirror *mirror, void *to, const void *from, size_t bytes)
{
    if (!mirror->error)
        note(mirror, cuda.memcpy_async((uintptr_t)to, (uintptr_t)from, bytes, mirror->stream));
}

static void enqueue_arrival(struct mirror *mirror, uint32_t step)
{
    const cuda_address arrived = mirror->pinned->device_address + offsetof(struct pinned_memory, arrived);
    note(mirror, cuda.stream_write_value(mirror->stream, arrived, mirror->first_step + step, 0));
}

static void enqueue_wait(struct mirror *mirror, size_t counter, uint32_t step)
{
    note(mirror, cuda.stream_wait_value(mirror->stream, mirror->pinned->device_address + counter,
                                        mirror->first_step + step, 0));
}

static void enqueue_download(struct mirror *mirror, uint32_t batch)
{
    FOR_EACH_PART(part, mirror, INPUT, batch)
        enqueue_copy(mirror, part.host, part.device, part.bytes);
    if (mirror->is_ahead && !shares_copy(mirror))
        FOR_EACH_PART(part, mirror, OUTPUT, batch)
            enqueue_copy(mirror, part.host, part.device, part.bytes);
    enqueue_arrival(mirror, batch + 1);
}

/* The step after the last batch says that all uploads are done. */
static void enqueue_after_release(struct mirror *mirror, uint32_t batch)
{
    FOR_EACH_PART(part, mirror, OUTPUT, batch)
        enqueue_copy(mirror, part.device, part.host, part.bytes);
    if (batch + MIRROR_BATCHES < mirror->batches)
        enqueue_download(mirror, batch + MIRROR_BATCHES);
    if (batch + 1 == mirror->batches)
        enqueue_arrival(mirror, mirror->batches + 1);
}

static bool enter(struct mirror *mirror)
{
    const cuda_result error = cuda_enter(mirror->pinned->context);
    note(mirror, error);
    return !error;
}

/* The handles up to 2 stand for default streams, which may differ between threads. */
static bool follows_on_same_stream(const struct mirror *mirror)
{
    return mirror->stream == mirror->pinned->last_stream && (uintptr_t)mirror->stream > 2;
}

void mirror_start(struct mirror *mirror)
{
    if (!enter(mirror))
        return;
    if (!follows_on_same_stream(mirror))
        enqueue_wait(mirror, offsetof(struct pinned_memory, arrived), 0);
    mirror->pinned->last_stream = mirror->stream;

    for (uint32_t batch = 0; batch < MIN(mirror->batches, MIRROR_BATCHES); batch++)
        enqueue_download(mirror, batch);
    for (uint32_t batch = 0; mirror->is_ahead && batch < mirror->batches; batch++) {
        enqueue_wait(mirror, offsetof(struct pinned_memory, released), batch + 1);
        enqueue_after_release(mirror, batch);
    }
    cuda_leave();
}

/* An error is noted before any later step is enqueued, so it is read last. */
static uint32_t steps_done(const struct mirror *mirror)
{
    const int32_t done = (int32_t)(mirror->pinned->memory->arrived - mirror->first_step);
    return done < 0 || mirror_error(mirror) ? 0 : (uint32_t)done;
}

uint32_t mirror_arrived(const struct mirror *mirror)
{
    const uint32_t done = steps_done(mirror);
    return MIN(done, mirror->batches);
}

/* Nothing wakes a thread when a stream has written a counter, so this polls. Sleeping lengthens the wait by
 * an eighth at most. */
bool mirror_await(struct mirror *mirror, uint32_t batches, const _Atomic bool *stop, int64_t longest)
{
    const int64_t began = clock_now();

    while (steps_done(mirror) < batches) {
        const int64_t waited = clock_now() - began;
        if (mirror_error(mirror) || *stop || waited >= longest)
            return false;
        if (waited < BUSY_POLL_TIME) {
            cpu_relax();
        } else if (waited < OWN_CORE_YIELD_TIME) {
            sched_yield();
        } else {
            const struct timespec pause = clock_timespec(MIN(waited / 8, SLEEP_TIME_MAX));
            nanosleep(&pause, NULL);
            if (!mirror->is_ahead)
                pinned_check(mirror->pinned);
        }
    }
    return true;
}

void mirror_release(struct mirror *mirror, uint32_t end)
{
    if (end <= mirror->released)
        return;
    if (mirror->is_ahead) {
        mirror->pinned->memory->released = mirror->first_step + end;
    } else if (enter(mirror)) {
        for (uint32_t batch = mirror->released; batch < end; batch++)
            enqueue_after_release(mirror, batch);
        cuda_leave();
    }
    mirror->released = end;
}

void mirror_abandon(struct mirror *mirror)
{
    if (!mirror->is_ahead && mirror->released < mirror->batches && enter(mirror)) {
        enqueue_arrival(mirror, mirror->batches + 1);
        cuda_leave();
    }
    mirror->released = mirror->batches;

    /* A later mirror of the same call may have been released already. */
    const uint32_t end = mirror->first_step + mirror->batches + 1;
    if ((int32_t)(end - mirror->pinned->memory->released) > 0)
        mirror->pinned->memory->released = end;
}

/* After an error in an enqueue, earlier uploads may still be under way. */
bool mirror_await_uploads(struct mirror *mirror, const _Atomic bool *stop)
{
    if (!mirror->sides[OUTPUT].device || mirror_await(mirror, mirror->batches + 1, stop, NEVER))
        return !mirror_error(mirror);
    if (!mirror->is_ahead && enter(mirror)) {
        cuda.stream_synchronize(mirror->stream);
        cuda_leave();
    }
    return false;
}
