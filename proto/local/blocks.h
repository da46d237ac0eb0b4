/* Buffers that consist of blocks, and how they are cut into fragments.
 *
 * Every process cuts a call into the same number of fragments. Each fragment holds the next piece of every
 * block. The width of a piece depends only on its block's size and that number, so sender and receiver cut
 * a block alike without knowing the other blocks.
 * In a window, each block has a ring of its own, with room for one piece per cell. */
#pragma once

#include "proto/local/call.h"

/* The layout of a rank's input or output buffer. */
struct blocks {
    uint32_t number; /* 0 if the rank has no such buffer */
    uint64_t each, total; /* elements */
    const struct extent *extents; /* NULL if the blocks have `each` elements and lie back to back */
};

/* Returns the offset and count of one block. */
static inline struct extent blocks_at(const struct blocks *blocks, uint32_t index)
{
    return blocks->extents ? blocks->extents[index] : (struct extent){index * blocks->each, blocks->each};
}

/* Returns the layout that the signature gives a rank's input or output. For a v form, the caller must
 * still set the sizes or extents. */
static inline struct blocks blocks_of_side(const struct signature *signature, enum side side, uint32_t rank,
                                           uint32_t group_size)
{
    if (!signature_involves(signature, side, rank))
        return (struct blocks){0};
    const uint32_t number = signature_info(signature)->sides[side].per_rank ? group_size : 1;
    return (struct blocks){number, signature->count, number * signature->count, NULL};
}

/* Sets `total`, and returns the bytes from the buffer's start to its last block's end. Returns UINT64_MAX
 * if either exceeds CALL_BYTES_MAX. */
uint64_t blocks_measure(struct blocks *blocks, size_t element_bytes);

/* Copies the blocks of `buffer` to `packed`, with no gaps. */
void blocks_pack(const struct blocks *blocks, size_t element_bytes, const uint8_t *buffer, uint8_t *packed);

/* Copies contiguous blocks from `packed` to their offsets in `buffer`. */
void blocks_unpack(const struct blocks *blocks, size_t element_bytes, const uint8_t *packed, uint8_t *buffer);

/* Returns the fewest fragments in which the call's largest buffer, of `call->bytes`, fits through a
 * window. */
uint64_t blocks_fewest_fragments(const struct local_call *call);

/* Widths are whole cache lines, and so whole elements of any type. */
#define PIECE_UNIT ((size_t)64)

/* A view of one block as a series of pieces, one for each fragment. Sizes are in bytes. */
struct block_view {
    uint8_t *start;
    size_t bytes, width;
    uint32_t cells; /* the length of its ring in a window, or 0 if it is not in one */
    uint32_t ring_bytes; /* see struct member_ring; 0 for any other block */
};

/* Returns the block's bytes in `count` fragments, starting at `first`. */
static inline size_t view_length(const struct block_view *view, uint64_t first, uint64_t count)
{
    const size_t past = first * view->width;
    return past < view->bytes ? MIN(count * view->width, view->bytes - past) : 0;
}

/* Returns the address of the block's piece of a fragment. */
static inline uint8_t *view_at(const struct block_view *view, uint64_t fragment)
{
    const size_t offset = (fragment & ((uint64_t)view->cells - 1)) * view->width;
    return view->start + (view->ring_bytes ? offset % view->ring_bytes : offset);
}

/* Returns the bytes that the block occupies. */
static inline size_t view_room(const struct block_view *view)
{
    return view->cells ? MIN(view->bytes, view->cells * view->width) : view->bytes;
}

/* Returns the view of the block `distance` blocks later. The blocks must be equal in size and contiguous. */
static inline struct block_view view_advance(struct block_view view, uint32_t distance)
{
    if (view.start)
        view.start += distance * view_room(&view);
    return view;
}

/* Where a buffer's blocks are staged in the shared segment: whole and contiguous, or through a window. */
struct shm_buffer {
    uint8_t *start;
    bool windowed;
};

/* Returns where a member's input is staged. An input that fits in a cell is written whole with the post. */
struct shm_buffer shm_input_buffer(const struct group_shm *shm, uint32_t member, uint64_t number,
                                   const struct signature *signature, size_t bytes);

/* Returns the window in which the daemon writes a member's output. */
struct shm_buffer shm_output_buffer(const struct local_call *call, uint32_t member);

/* Returns true if all members receive the same result, and so share one output window. */
static inline bool shm_output_is_shared(const struct local_call *call)
{
    const struct collective_info *info = signature_info(&call->signature);
    return info->family == FAMILY_VECTOR || (info->family == FAMILY_GATHER && info->sides[OUTPUT].per_rank);
}

/* Fills one view for each block of a user's buffer. `call->fragments` must be set. */
void views_in_buffer(const struct local_call *call, const struct blocks *blocks, uint8_t *buffer,
                     struct block_view *views);

/* Like views_in_buffer, but returns only the view of block `index`. */
struct block_view view_in_buffer(const struct local_call *call, const struct blocks *blocks, uint8_t *buffer,
                                 uint32_t index);

/* Fills one view for each block staged at `staged`. `call->fragments` must be set. */
void views_in_shm(const struct local_call *call, const struct blocks *blocks, struct shm_buffer staged,
                  struct block_view *views);

/* Like views_in_shm, but returns only the view of block `index`. */
struct block_view view_in_shm(const struct local_call *call, const struct blocks *blocks,
                              struct shm_buffer staged, uint32_t index);
