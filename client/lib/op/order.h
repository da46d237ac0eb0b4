/* A call's arguments, checked and put in one form whatever the collective. */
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
    struct signature signature; /* if this has a fault, the rest means nothing */
    void *buffers[SIDES]; /* NULL for a side that has no data on this rank */
    struct blocks blocks[SIDES];
    size_t reach[SIDES]; /* bytes from a buffer's start to the end of its last block */
    uint64_t checksum; /* of a v form */
    bool declines; /* its block of the output is where it should be already */
    bool aliased; /* writing the output could spoil input that has yet to be read */
};

static inline bool order_needs_table(enum collective collective)
{
    return collectives[collective].varied;
}

/* A v form keeps its extents in `table`, which has room for one for each side and rank. */
void order_make(struct order *order, const struct arguments *arguments, uint32_t rank, uint32_t group_size,
                struct extent *table);

/* Has `order` keep its extents in `table` instead. */
void order_move_extents(struct order *order, uint32_t group_size, struct extent *table);

static inline size_t order_bytes(const struct order *order, enum side side)
{
    return order->blocks[side].total * types[order->signature.type].size;
}
