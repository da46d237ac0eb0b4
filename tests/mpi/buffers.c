/* Lays out, fills and checks the buffers of random calls. */
#include "buffers.h"

#include <sys/param.h>

#define GUARD_INTS 16
#define JUNK_COUNT 1234567

bool buffers_use_gpu;

/* Displaced blocks start from any rank's, leave gaps, and may lie before the pointer. */
static void place_blocks(struct buffer *buffer, const struct buffer_shape *shape, uint64_t *state)
{
    const bool displaced = shape->spacing != BACK_TO_BACK;
    const int first = displaced ? draw(state, shape->blocks) : 0;
    int next = displaced ? -draw(state, 20) : 0;

    for (int i = 0; i < shape->blocks; i++) {
        const int block = (first + i) % shape->blocks;
        const struct layout *layout = &buffer->layouts[block];
        const int count = shape->ints[block] / layout->ints;
        int displacement = next;

        if (shape->spacing == EACH_ITS_OWN) {
            const int span = count * abs(layout->extent);
            buffer->starts[block] = next + (layout->extent < 0 ? span : 0);
            displacement = (int)buffer->starts[block] * (int)sizeof(int);
            next += span + 2 * LAYOUT_REACH;
        } else {
            buffer->starts[block] = (long)next * layout->extent;
            next += count + (displaced ? draw(state, 3) : 0);
        }
        buffer->wide.counts[block] = buffer->narrow.counts[block] = count;
        buffer->wide.displacements[block] = buffer->narrow.displacements[block] = displacement;
    }
}

static void allocate(struct buffer *buffer, uint64_t *state)
{
    long low = 0, high = 0;
    for (int block = 0; block < buffer->blocks; block++) {
        const long start = buffer->starts[block];
        const long end = start + (long)buffer->narrow.counts[block] * buffer->layouts[block].extent;
        low = MIN(low, MIN(start, end));
        high = MAX(high, MAX(start, end));
    }
    buffer->origin = GUARD_INTS + LAYOUT_REACH - low;
    buffer->length = buffer->origin + high + LAYOUT_REACH + GUARD_INTS;

    const size_t bytes = (size_t)buffer->length * sizeof(int);
    buffer->allocated = draw(state, 3) == 0;
    if (buffer->allocated)
        MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &buffer->memory);
    else
        buffer->memory = malloc(bytes);
    buffer->image = malloc(bytes);
    CHECK(buffer->memory && buffer->image);
    if (buffers_use_gpu && draw(state, 4)) {
        buffer->kind = (enum memory_kind)draw(state, PAGEABLE);
        buffer->device = gpu_alloc(buffer->kind, bytes);
    }

    /* Each buffer has its own filler, so that a gap which is copied shows. */
    const int filler = 0x80 + draw(state, 0x7f);
    memset(buffer->memory, filler, bytes);
    memset(buffer->image, filler, bytes);
}

void buffer_draw(struct buffer *buffer, const struct buffer_shape *shape, uint64_t *state)
{
    *buffer = (struct buffer){.count = JUNK_COUNT, .type = MPI_DATATYPE_NULL, .blocks = shape->blocks};
    if (!shape->blocks)
        return;

    for (int block = 0; block < shape->blocks; block++) {
        if (block == 0 || shape->spacing == EACH_ITS_OWN) {
            buffer->layouts[block] = shape->plain ? layout_plain() : layout_draw(state);
        } else {
            buffer->layouts[block] = buffer->layouts[0];
            buffer->layouts[block].derived = false;
        }
    }
    place_blocks(buffer, shape, state);
    allocate(buffer, state);

    const bool from_bottom = !shape->plain && draw(state, 6) == 0;
    int *origin = (buffer->device ?: buffer->memory) + buffer->origin;
    buffer->pointer = from_bottom ? MPI_BOTTOM : origin;
    for (int block = 0; block < (shape->spacing == EACH_ITS_OWN ? shape->blocks : 1); block++) {
        if (from_bottom)
            layout_anchor(&buffer->layouts[block], origin);
        buffer->types[block] = buffer->layouts[block].type;
    }
    buffer->type = buffer->types[0];
    buffer->count = buffer->narrow.counts[0];
    buffer->counts = shape->wide ? (void *)buffer->wide.counts : buffer->narrow.counts;
    buffer->displacements = shape->wide ? (void *)buffer->wide.displacements : buffer->narrow.displacements;
}

static long place(const struct buffer *buffer, int block, int index)
{
    return buffer->origin + buffer->starts[block] + layout_place(&buffer->layouts[block], index);
}

void buffer_put(struct buffer *buffer, int block, int index, int value)
{
    const long at = place(buffer, block, index);
    buffer->memory[at] = buffer->image[at] = value;
}

void buffer_upload(struct buffer *buffer)
{
    if (buffer->device)
        gpu_copy(buffer->device, buffer->memory, (size_t)buffer->length * sizeof(int));
}

void buffer_download(struct buffer *buffer)
{
    if (buffer->device)
        gpu_copy(buffer->memory, buffer->device, (size_t)buffer->length * sizeof(int));
}

void buffer_expect(struct buffer *buffer, int block, int index, int value)
{
    buffer->image[place(buffer, block, index)] = value;
}

void buffer_ignore(struct buffer *buffer, int block, int index)
{
    const long at = place(buffer, block, index);
    buffer->image[at] = buffer->memory[at];
}

void buffer_free_types(struct buffer *buffer)
{
    for (int block = 0; block < buffer->blocks; block++)
        layout_free(&buffer->layouts[block]);
}

void buffer_check(struct buffer *buffer)
{
    for (long at = 0; at < buffer->length; at++) {
        if (buffer->memory[at] != buffer->image[at])
            fprintf(stderr, "int %ld is %#x, not %#x, in a buffer of extent %d%s\n", at - buffer->origin,
                    buffer->memory[at], buffer->image[at], buffer->layouts[0].extent,
                    buffer->pointer == MPI_BOTTOM ? " from MPI_BOTTOM" : "");
        CHECK(buffer->memory[at] == buffer->image[at]);
    }
    buffer_free_types(buffer);
    if (buffer->allocated)
        MPI_Free_mem(buffer->memory);
    else
        free(buffer->memory);
    free(buffer->image);
    if (buffer->device)
        gpu_free(buffer->kind, buffer->device);
}
