/* Buffers that consist of blocks, and how they are cut into fragments. */
#include "proto/local/blocks.h"

_Static_assert(WINDOW_BLOCKS_MAX *PIECE_UNIT <= CELL_BYTES / 2, "rounding leaves half of a cell");

uint64_t blocks_measure(struct blocks *blocks, size_t element_bytes)
{
    const uint64_t most = CALL_BYTES_MAX / element_bytes;
    uint64_t end = 0;

    blocks->total = 0;
    for (uint32_t i = 0; i < blocks->number; i++) {
        const struct extent extent = blocks_at(blocks, i);
        blocks->total = extent.count > most ? extent.count : blocks->total + extent.count;
        if (blocks->total > most || (extent.count && extent.offset > most - extent.count))
            return UINT64_MAX;
        if (extent.count)
            end = MAX(end, extent.offset + extent.count);
    }
    return end * element_bytes;
}

void blocks_pack(const struct blocks *blocks, size_t element_bytes, const uint8_t *buffer, uint8_t *packed)
{
    if (!blocks->extents)
        memcpy(packed, buffer, blocks->total * element_bytes);
    for (uint32_t i = 0; blocks->extents && i < blocks->number; i++)
        if (blocks->extents[i].count)
            packed = mempcpy(packed, buffer + blocks->extents[i].offset * element_bytes,
                             blocks->extents[i].count * element_bytes);
}

void blocks_unpack(const struct blocks *blocks, size_t element_bytes, const uint8_t *packed, uint8_t *buffer)
{
    if (!blocks->extents)
        memcpy(buffer, packed, blocks->total * element_bytes);
    for (uint32_t i = 0; blocks->extents && i < blocks->number; i++) {
        const size_t bytes = blocks->extents[i].count * element_bytes;
        if (bytes)
            memcpy(buffer + blocks->extents[i].offset * element_bytes, packed, bytes);
        packed += bytes;
    }
}

uint64_t blocks_fewest_fragments(const struct local_call *call)
{
    const uint32_t size = call->shm->header.size;
    if (call->bytes <= CELL_BYTES || !blocks_fit_windows(size))
        return call->bytes > 0;
    return howmany(call->bytes, CELL_BYTES - PIECE_UNIT * signature_most_blocks(&call->signature, size));
}

struct shm_buffer shm_input_buffer(const struct group_shm *shm, uint32_t member, uint64_t number,
                                   const struct signature *signature, size_t bytes)
{
    if (bytes <= INLINE_BYTES && !signature_info(signature)->varied)
        return (struct shm_buffer){shm_slot(shm, member, number)->payload, false};
    if (bytes <= CELL_BYTES)
        return (struct shm_buffer){shm_first_cell(shm, member, number, bytes), false};
    return (struct shm_buffer){shm_window(shm, member, INPUT), true};
}

struct shm_buffer shm_output_buffer(const struct local_call *call, uint32_t member)
{
    return (struct shm_buffer){shm_window(call->shm, shm_output_is_shared(call) ? 0 : member, OUTPUT), true};
}

static struct block_view view_of(const struct local_call *call, uint8_t *start, uint64_t count, bool windowed)
{
    const size_t bytes = count * call->reduction.in_size;
    const size_t width = call->fragments > 1 ? roundup(howmany(bytes, call->fragments), PIECE_UNIT) : bytes;
    return (struct block_view){start, bytes, MIN(width, bytes), windowed ? (uint32_t)local_cells(call) : 0,
                               0};
}

struct block_view view_in_buffer(const struct local_call *call, const struct blocks *blocks, uint8_t *buffer,
                                 uint32_t index)
{
    const struct extent extent = blocks_at(blocks, index);
    return view_of(call, buffer && extent.count ? buffer + extent.offset * call->reduction.in_size : NULL,
                   extent.count, false);
}

void views_in_buffer(const struct local_call *call, const struct blocks *blocks, uint8_t *buffer,
                     struct block_view *views)
{
    for (uint32_t i = 0; i < blocks->number; i++)
        views[i] = view_in_buffer(call, blocks, buffer, i);
}

/* Returns the view of the next block, and advances `staged` past `times` blocks of this size. */
static struct block_view pass(const struct local_call *call, struct shm_buffer *staged, uint64_t count,
                              uint32_t times)
{
    const struct block_view view = view_of(call, staged->start, count, staged->windowed);
    staged->start += times * view_room(&view);
    return view;
}

void views_in_shm(const struct local_call *call, const struct blocks *blocks, struct shm_buffer staged,
                  struct block_view *views)
{
    for (uint32_t i = 0; i < blocks->number; i++)
        views[i] = pass(call, &staged, blocks_at(blocks, i).count, 1);
}

struct block_view view_in_shm(const struct local_call *call, const struct blocks *blocks,
                              struct shm_buffer staged, uint32_t index)
{
    if (!blocks->extents)
        pass(call, &staged, blocks->each, index);
    for (uint32_t i = 0; blocks->extents && i < index; i++)
        pass(call, &staged, blocks->extents[i].count, 1);
    return pass(call, &staged, blocks_at(blocks, index).count, 0);
}
