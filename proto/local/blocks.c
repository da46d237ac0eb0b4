/* Buffers that consist of blocks, and how they are cut into fragments. */
#include "proto/local/blocks.h"

_Static_assert(WINDOW_BLOCKS_MAX *STRIP_WIDTH_UNIT <= CELL_BYTES / 2, "rounding leaves half of a cell");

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
    const uint32_t size = call->shm->facts.size;
    if (call->bytes <= CELL_BYTES || !blocks_fit_windows(size))
        return call->bytes > 0;
    return howmany(call->bytes,
                   CELL_BYTES - STRIP_WIDTH_UNIT * signature_most_blocks(&call->signature, size));
}

struct passage passage_of_input(const struct group_shm *shm, uint32_t member, uint64_t number,
                                const struct signature *signature, size_t bytes)
{
    struct member_area *member_area = shm_member_area(shm, member);
    if (bytes <= INLINE_BYTES && !signature_info(signature)->varied)
        return (struct passage){shm_slot(shm, member, number)->payload, false};
    if (bytes <= CELL_BYTES)
        return (struct passage){member_area->first[number % 2].bytes, false};
    return (struct passage){(uint8_t *)member_area->inputs, true};
}

struct passage passage_of_output(const struct local_call *call, uint32_t member)
{
    const struct group_shm *shm = call->shm;
    struct cell *cells =
        passage_is_shared(call) ? shm->shared->results : shm_member_area(shm, member)->results;
    return (struct passage){(uint8_t *)cells, true};
}

static struct strip strip_of(const struct local_call *call, uint8_t *start, uint64_t count, bool windowed)
{
    const size_t bytes = count * call->reduction.in_size;
    const size_t width =
        call->fragments > 1 ? roundup(howmany(bytes, call->fragments), STRIP_WIDTH_UNIT) : bytes;
    return (struct strip){start, bytes, MIN(width, bytes), windowed};
}

void strips_in_buffer(const struct local_call *call, const struct blocks *blocks, uint8_t *buffer,
                      struct strip *strips)
{
    for (uint32_t i = 0; i < blocks->number; i++) {
        const struct extent extent = blocks_at(blocks, i);
        strips[i] =
            strip_of(call, buffer && extent.count ? buffer + extent.offset * call->reduction.in_size : NULL,
                     extent.count, false);
    }
}

/* Returns the strip of the next block, and advances `passage` past `times` blocks of this size. */
static struct strip pass(const struct local_call *call, struct passage *passage, uint64_t count,
                         uint32_t times)
{
    const struct strip strip = strip_of(call, passage->start, count, passage->windowed);
    passage->start += times * (passage->windowed ? strip.width : strip.bytes);
    return strip;
}

void strips_in_passage(const struct local_call *call, const struct blocks *blocks, struct passage passage,
                       struct strip *strips)
{
    for (uint32_t i = 0; i < blocks->number; i++)
        strips[i] = pass(call, &passage, blocks_at(blocks, i).count, 1);
}

struct strip strip_in_passage(const struct local_call *call, const struct blocks *blocks,
                              struct passage passage, uint32_t index)
{
    if (!blocks->extents)
        pass(call, &passage, blocks->each, index);
    for (uint32_t i = 0; blocks->extents && i < index; i++)
        pass(call, &passage, blocks->extents[i].count, 1);
    return pass(call, &passage, blocks_at(blocks, index).count, 0);
}
