/* Stages a call's GPU buffers through the host. */
#include "client/lib/op/staging.h"

#include <string.h>

/* With more blocks, rounding would make a pipeline segment larger than a mirror. */
#define STREAMED_BLOCKS_MAX 128

static colld_status fail_for_gpu(cuda_result error)
{
    if (!error)
        return fail(COLLD_ERR_ABORTED, "the group broke while the call waited for its stream");
    return fail(error == CUDA_UNREADABLE_AFTER_FORK ? COLLD_ERR_ARGUMENT : COLLD_ERR_SYSTEM, "%s",
                cuda_explain(error));
}

static bool is_ahead(const struct staging *staging)
{
    return staging->mirrors[0].is_ahead;
}

/* The output's context is preferred. Any context can copy another's memory. */
static cuda_result find_devices(struct staging *staging, const struct coll_args *args)
{
    for (enum side side = INPUT; side < SIDES && !args->signature.fault; side++) {
        void *context = NULL;
        const cuda_result error = args->buffers[side] ? cuda_locate(args->buffers[side], &context) : CUDA_OK;
        if (error)
            return error;
        staging->devices[side] = context ? args->buffers[side] : NULL;
        staging->context = context ?: staging->context;
    }
    return CUDA_OK;
}

static void describe_mirrors(struct staging *staging, const struct coll_args *args, uint32_t group_size,
                             bool attended)
{
    if (args->signature.fault) {
        staging->mirrors[0].unit = 1;
        return;
    }

    const struct collective_info *info = signature_info(&args->signature);
    const bool is_vector = info->family == FAMILY_VECTOR;
    staging->is_streamed = attended && !info->varied && (is_vector || group_size <= STREAMED_BLOCKS_MAX);
    for (enum side side = INPUT; side < SIDES; side++) {
        struct mirror *mirror = &staging->mirrors[staging->is_streamed ? 0 : side];
        mirror->sides[side] = (struct mirrored){staging->devices[side], args->blocks[side]};
        mirror->element_bytes = types[args->signature.type].size;
        mirror->unit = !staging->is_streamed ? 1 : is_vector ? CELL_BYTES : PIECE_UNIT;
    }
}

static cuda_result await_default_stream(void *context)
{
    cuda_result error = cuda_enter(context);
    if (!error) {
        error = cuda.stream_synchronize(NULL);
        cuda_leave();
    }
    return error;
}

colld_status staging_survey(void *const buffers[SIDES], void **context)
{
    cuda_result error = CUDA_OK;

    *context = NULL;
    for (enum side side = INPUT; side < SIDES && !error; side++) {
        void *found = NULL;
        error = buffers[side] ? cuda_locate(buffers[side], &found) : CUDA_OK;
        if (!error && found && found != *context)
            error = await_default_stream(*context = found);
    }
    return error ? fail_for_gpu(error) : COLLD_OK;
}

colld_status staging_new(const struct coll_args *args, struct colld_group *group, bool attended,
                         struct staging **out)
{
    struct staging found = {.connection = group->connection, .stop = &group->aborted};
    const cuda_result error = find_devices(&found, args);

    *out = NULL;
    if (error || !found.context)
        return error ? fail_for_gpu(error) : COLLD_OK;
    describe_mirrors(&found, args, group->shm.header.size, attended);
    *out = malloc(sizeof(**out));
    if (!*out)
        return fail_for_memory();
    memcpy(*out, &found, sizeof(found));
    return COLLD_OK;
}

colld_status staging_plan_ahead(struct staging *staging, const struct coll_args *args, uint32_t group_size,
                                bool attended, struct pinned *pinned, void *stream)
{
    const cuda_result error = find_devices(staging, args);
    if (error)
        return fail_for_gpu(error);

    describe_mirrors(staging, args, group_size, attended);
    for (enum side side = INPUT; side <= staging_bounces(staging, OUTPUT); side++) {
        struct mirror *mirror = &staging->mirrors[side];
        mirror->pinned = pinned;
        mirror->is_ahead = true;
        mirror->stream = stream;
        mirror_plan(mirror);
    }
    return COLLD_OK;
}

void staging_enqueue(struct staging *staging)
{
    for (struct mirror *mirror = staging->mirrors; mirror < staging->mirrors + SIDES && mirror->pinned;
         mirror++)
        mirror_start(mirror);
}

/* A mirror that is enqueued ahead has been opened already. */
static colld_status open_mirror(const struct staging *staging, struct mirror *mirror)
{
    if (mirror->is_ahead)
        return COLLD_OK;

    const colld_status status = pinned_take(staging->context, staging->connection, &mirror->pinned);
    if (status != COLLD_OK)
        return status;
    mirror->stream = mirror->pinned->own_stream;
    mirror_plan(mirror);
    mirror_start(mirror);
    return COLLD_OK;
}

static colld_status await(const struct staging *staging, struct mirror *mirror, uint32_t batches)
{
    return mirror_await(mirror, batches, staging->stop, NEVER) ? COLLD_OK
                                                               : fail_for_gpu(mirror_error(mirror));
}

/* Returns the error that kept the uploads from ending, if any. */
static cuda_result close_mirror(const struct staging *staging, struct mirror *mirror, bool *has_ended)
{
    *has_ended = true;
    if (!mirror->pinned)
        return CUDA_OK;

    mirror_abandon(mirror);
    *has_ended = mirror_await_uploads(mirror, staging->stop);
    const cuda_result error = mirror_error(mirror);
    if (!mirror->is_ahead)
        pinned_give(TAKE(mirror->pinned));
    return error;
}

static colld_status close_and_report(const struct staging *staging, struct mirror *mirror)
{
    bool has_ended;
    const cuda_result error = close_mirror(staging, mirror, &has_ended);
    return has_ended ? COLLD_OK : fail_for_gpu(error);
}

/* The post carries the first cell of an input. */
static uint32_t batches_in_post(const struct mirror *mirror)
{
    const struct mirrored *input = &mirror->sides[INPUT];
    if (!input->device)
        return 1;
    return (uint32_t)howmany(MIN(input->blocks.each * mirror->element_bytes, CELL_BYTES),
                             mirror_batch_bytes(mirror, INPUT));
}

colld_status staging_begin(struct staging *staging, struct coll_args *args)
{
    struct mirror *mirror = &staging->mirrors[0];
    if (!staging->is_streamed)
        return mirror->is_ahead ? await(staging, mirror, 1) : COLLD_OK;

    const colld_status status =
        open_mirror(staging, mirror) ?: await(staging, mirror, batches_in_post(mirror));
    for (enum side side = INPUT; side < SIDES && status == COLLD_OK; side++)
        if (staging->devices[side])
            args->buffers[side] = mirror_host(mirror, side);
    return status;
}

/* Leaves the last batch unreleased. */
static colld_status transfer(const struct staging *staging, struct mirror *mirror, enum side side,
                             uint8_t *packed)
{
    colld_status status = open_mirror(staging, mirror);

    for (uint32_t batch = 0; status == COLLD_OK && batch < mirror->batches; batch++) {
        mirror_release(mirror, batch);
        status = await(staging, mirror, batch + 1);
        if (status == COLLD_OK)
            mirror_transfer(mirror, side, batch, packed);
    }
    return status;
}

/* A stream must wait for the end of the call, so that mirror stays open. */
colld_status staging_download(struct staging *staging, uint8_t *packed)
{
    struct mirror *mirror = &staging->mirrors[INPUT];
    const colld_status status = transfer(staging, mirror, INPUT, packed);
    return status != COLLD_OK || mirror->is_ahead ? status : close_and_report(staging, mirror);
}

/* Streaming */

void staging_describe(const struct staging *staging, struct member_work *work)
{
    const struct mirror *mirror = &staging->mirrors[0];

    for (enum side side = INPUT; side < SIDES && mirror_wraps(mirror); side++)
        if (staging->devices[side])
            work->rings[side] =
                (struct member_ring){(uint32_t)(MIRROR_BATCHES * mirror_batch_bytes(mirror, side)),
                                     (uint32_t)mirror_ring_stride(mirror, side)};
}

/* Both sides have blocks of the same size, and so the same batches and pieces. */
static enum side mirrored_side(const struct staging *staging)
{
    return staging->devices[INPUT] ? INPUT : OUTPUT;
}

/* Returns the bytes of a block in each fragment. */
static size_t piece_bytes(const struct staging *staging, const struct member_work *work)
{
    return local_is_vector(&work->call) ? local_offset(&work->call, 1)
                                        : work->own[mirrored_side(staging)][0].width;
}

/* The member needs each piece to be contiguous, but batches are not cut where pieces are:
 *
 *     | batch 8 | batch 1 | ... | batch 7 | room |
 *      [rest]                        [piece ...rest]
 *
 * So the rest of a piece that crosses a ring's end is copied: to the room for an input, and back for an
 * output. */
static void join_laps(const struct staging *staging, const struct member_work *work, enum side side,
                      uint32_t batch)
{
    const struct mirror *mirror = &staging->mirrors[0];
    if (!batch || batch % MIRROR_BATCHES || !staging->devices[side])
        return;

    const size_t start = batch * mirror_batch_bytes(mirror, side),
                 rest = roundup(start, piece_bytes(staging, work)) - start;
    for (uint32_t block = 0; block < mirror->sides[side].blocks.number; block++) {
        uint8_t *head = mirror_host(mirror, side) + block * mirror_ring_stride(mirror, side);
        uint8_t *tail = head + MIRROR_BATCHES * mirror_batch_bytes(mirror, side);
        memcpy(side == INPUT ? tail : head, side == INPUT ? head : tail, rest);
    }
}

void staging_admit(struct staging *staging, struct member_work *work)
{
    const struct mirror *mirror = &staging->mirrors[0];
    const uint32_t arrived = mirror_arrived(mirror);
    if (work->fragments_unknown || (staging->admitted && arrived <= staging->admitted))
        return;

    /* The first batch arrived before the post. */
    for (; staging->admitted < MAX(arrived, 1); staging->admitted++)
        join_laps(staging, work, INPUT, staging->admitted);
    work->present = staging->admitted == mirror->batches
                        ? 0
                        : staging->admitted * mirror_batch_bytes(mirror, mirrored_side(staging)) /
                              piece_bytes(staging, work);
}

static void release(struct staging *staging, const struct member_work *work, uint32_t end)
{
    struct mirror *mirror = &staging->mirrors[0];

    for (uint32_t batch = mirror->released; batch < end; batch++)
        join_laps(staging, work, OUTPUT, batch);
    mirror_release(mirror, end);
}

/* After a fault, the daemon may ask again for any input that it has not delivered a result for. The last
 * batch is released when the call ends. */
void staging_release(struct staging *staging, const struct member_work *work, bool with_daemon)
{
    const struct mirror *mirror = &staging->mirrors[0];
    if (mirror->batches == 1 || !staging->admitted)
        return;

    uint64_t done =
        MIN(MIN(work->marks[MARK_WRITTEN], work->marks[MARK_REDUCED]), work->marks[MARK_COPIED_OUT]);
    if (with_daemon && !work->output)
        done = MIN(done, progress_read(&work->call.shm->shared->progress, work->call.number, MARK_WRITTEN));
    const size_t batches =
        done * piece_bytes(staging, work) / mirror_batch_bytes(mirror, mirrored_side(staging));
    release(staging, work, (uint32_t)MIN(batches, MIN(staging->admitted, mirror->batches - 1)));
}

colld_status staging_check(struct staging *staging)
{
    const struct mirror *mirror = &staging->mirrors[0];
    if (!staging->is_streamed)
        return COLLD_OK;
    if (!mirror->is_ahead && staging_is_arriving(staging))
        pinned_check(mirror->pinned);
    return mirror_error(mirror) ? fail_for_gpu(mirror_error(mirror)) : COLLD_OK;
}

colld_status staging_upload(struct staging *staging, const struct member_work *work, const uint8_t *packed)
{
    struct mirror *mirror = &staging->mirrors[staging->is_streamed ? 0 : OUTPUT];
    if (!staging->devices[OUTPUT])
        return COLLD_OK;

    if (staging->is_streamed) {
        release(staging, work, mirror->batches);
        return close_and_report(staging, mirror);
    }
    const colld_status status = close_and_report(staging, &staging->mirrors[INPUT])
                                    ?: transfer(staging, mirror, OUTPUT, (uint8_t *)packed);
    if (status != COLLD_OK)
        return status;
    mirror_release(mirror, mirror->batches);
    return close_and_report(staging, mirror);
}

void staging_finish(struct staging *staging)
{
    for (struct mirror *mirror = staging->mirrors; mirror < staging->mirrors + SIDES; mirror++)
        close_mirror(staging, mirror, &(bool){false});
}

void staging_put(struct staging *staging)
{
    if (!staging)
        return;
    staging_finish(staging);
    if (!is_ahead(staging))
        free(staging);
}
