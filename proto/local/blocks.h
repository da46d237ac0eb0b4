/* Buffers that are made of blocks, and how they are cut into fragments.
 *
 * A call is cut into the same number of fragments everywhere, and each fragment has the next piece of every
 * block. A block's pieces are as wide as its own size calls for, so its sender and its receiver cut it alike
 * without knowing of any other block, and a piece keeps its place in a cell from one fragment to the next. */
#pragma once

#include "proto/local/call.h"

/* One side of a rank's call. */
struct blocks {
    uint32_t number; /* 0 if the rank has no such buffer */
    uint64_t each, total; /* elements */
    const struct extent *extents; /* NULL if the blocks have `each` elements and lie back to back */
};

static inline struct extent blocks_at(const struct blocks *blocks, uint32_t index)
{
    return blocks->extents ? blocks->extents[index] : (struct extent){index * blocks->each, blocks->each};
}

/* A rank's side as its signature gives it. A v form has its `total` besides, and extents if it has a table.
 */
static inline struct blocks blocks_of_side(const struct signature *signature, enum side side, uint32_t rank,
                                           uint32_t group_size)
{
    if (!signature_involves(signature, side, rank))
        return (struct blocks){0};
    const uint32_t number = signature_info(signature)->sides[side].per_rank ? group_size : 1;
    return (struct blocks){number, signature->count, number * signature->count, NULL};
}

/* Sets `total`, and returns the bytes from the buffer's start to its last block's end. UINT64_MAX if either
 * is past the limit. */
uint64_t blocks_measure(struct blocks *blocks, size_t element_bytes);

/* Between a buffer and its blocks back to back. */
void blocks_pack(const struct blocks *blocks, size_t element_bytes, const uint8_t *buffer, uint8_t *packed);
void blocks_unpack(const struct blocks *blocks, size_t element_bytes, const uint8_t *packed, uint8_t *buffer);

static inline bool blocks_fit_windows(uint32_t group_size)
{
    return group_size <= WINDOW_BLOCKS_MAX;
}

/* The fewest fragments in which a call's largest buffer, of `call->bytes`, can pass through a window. */
uint64_t blocks_fewest_fragments(const struct local_call *call);

/* Widths are whole cache lines, and so whole elements of any type. */
#define STRIP_WIDTH_UNIT ((size_t)64)

/* A block as it passes in fragments. All in bytes. */
struct strip {
    uint8_t *start;
    size_t bytes, width;
    bool windowed; /* its pieces take turns in the cells of a window, rather than lie in a row */
};

/* Of the pieces in `count` fragments from `first` on. */
static inline size_t strip_length(const struct strip *strip, uint64_t first, uint64_t count)
{
    const size_t past = first * strip->width;
    return past < strip->bytes ? MIN(count * strip->width, strip->bytes - past) : 0;
}

static inline uint8_t *strip_at(const struct strip *strip, uint64_t fragment)
{
    return strip->start + (strip->windowed ? fragment % CELLS * CELL_BYTES : fragment * strip->width);
}

/* Of the block that is `distance` further on, where all are of one size and lie back to back. */
static inline struct strip strip_further(struct strip strip, uint32_t distance)
{
    if (strip.start)
        strip.start += distance * (strip.windowed ? strip.width : strip.bytes);
    return strip;
}

/* Where a side's blocks pass on the shared segment: whole and back to back, or through a window. */
struct passage {
    uint8_t *start;
    bool windowed;
};

/* An input that fits a cell goes whole with the post. */
struct passage passage_of_input(const struct group_shm *shm, uint32_t member, uint64_t number,
                                const struct signature *signature, size_t bytes);
/* Members that take the same result share a window. */
struct passage passage_of_output(const struct local_call *call, uint32_t member);

static inline bool passage_is_shared(const struct local_call *call)
{
    const struct collective_info *info = signature_info(&call->signature);
    return info->family == FAMILY_VECTOR || (info->family == FAMILY_RANKS && info->sides[OUTPUT].per_rank);
}

/* These need `call->fragments`. The first two fill a strip for each block. */
void strips_in_buffer(const struct local_call *call, const struct blocks *blocks, uint8_t *buffer,
                      struct strip *strips);
void strips_in_passage(const struct local_call *call, const struct blocks *blocks, struct passage passage,
                       struct strip *strips);
struct strip strip_in_passage(const struct local_call *call, const struct blocks *blocks,
                              struct passage passage, uint32_t index);
