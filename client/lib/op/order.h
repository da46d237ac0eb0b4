/* A call's arguments, validated and converted to one form for all collectives: `struct order`. */
#pragma once

#include "proto/local/blocks.h"

/* A call as the user made it. Arguments that the collective lacks are zero. It has no padding, so calls can
 * be compared as bytes. */
struct arguments {
    enum collective collective;
    int type, op, root;
    const void *buffers[SIDES];
    size_t count; /* of one block; in a v form, of the side that has no `counts` */
    const size_t *counts[SIDES], *offsets[SIDES];
};

struct order {
    struct signature signature; /* if this has a fault, the other fields are invalid */
    void *buffers[SIDES]; /* NULL for a side that has no data on this rank */
    struct blocks blocks[SIDES];
    size_t reach[SIDES]; /* bytes from a buffer's start to the end of its last block */
    uint64_t checksum; /* of a v form */
    bool declines; /* the root of an in-place scatter, which needs no output */
    bool aliased; /* writing the output could overwrite unread input */
};

/* Returns true for a v form, which needs a table of extents. */
static inline bool order_needs_table(enum collective collective)
{
    return collectives[collective].varied;
}

/* Validates `arguments` and fills `order`. An error is recorded in `order->signature.fault`. For a v form,
 * `order` points into the caller's `table`, which has room for SIDES * group_size extents. */
void order_make(struct order *order, const struct arguments *arguments, uint32_t rank, uint32_t group_size,
                struct extent *table);

/* Copies the extents of `order` to `table`, and points `order` at the copy. */
void order_move_extents(struct order *order, uint32_t group_size, struct extent *table);

/* Returns the bytes of data in the input or output, not counting gaps between blocks. */
static inline size_t order_bytes(const struct order *order, enum side side)
{
    return order->blocks[side].total * types[order->signature.type].size;
}
