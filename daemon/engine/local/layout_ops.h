/* How each family of collectives packs the members' inputs into a segment's buffers for the exchange
 * between nodes, and unpacks the results. struct shape describes the layout that the algorithms expect. */
#pragma once

#include "daemon/algorithms/patterns/shape.h"
#include "daemon/engine/local/members.h"

/* One segment of the current call: a range of fragments, and the buffers that hold them. */
struct segment {
    uint64_t first, fragments;
    size_t count; /* this and the bounds are as in struct shape */
    size_t *bounds, *result_bounds; /* each has room for nodes + 1 entries */
    size_t bytes[BUFFER_SCRATCH]; /* the sizes of BUFFER_DATA and BUFFER_RESULT */
    uint8_t *buffers[BUFFER_SCRATCH];
};

/* Fragments are processed in order. `collect` packs one and `deliver` unpacks one. Both return false if
 * they must wait for a member. */
struct layout_ops {
    /* Fills in every field except `buffers`, given `first` and `fragments`. */
    void (*measure)(const struct members *members, struct segment *segment);
    bool (*collect)(struct members *members, const struct segment *segment, uint64_t fragment);
    bool (*deliver)(struct members *members, const struct segment *segment, uint64_t fragment);
};

extern const struct layout_ops vector_ops, scan_ops, gather_ops, alltoall_ops;

/* Returns the operations for the family of the current call. */
static inline const struct layout_ops *layout_ops_of(const struct members *members)
{
    static const struct layout_ops *const by_family[] = {[FAMILY_VECTOR] = &vector_ops,
                                                         [FAMILY_SCAN] = &scan_ops,
                                                         [FAMILY_GATHER] = &gather_ops,
                                                         [FAMILY_ALLTOALL] = &alltoall_ops};
    return by_family[signature_info(&members->call.signature)->family];
}

/* Collects and delivers one fragment of a vector in a single step, for a group on one node. Returns false
 * if it must wait for a member. */
bool layout_serve_vector(struct members *members, uint64_t fragment);

/* Returns the address of one fragment of a block, given that the block's part of the segment starts at
 * `*at`. Advances `*at` to the next block. A partial result is `widening` times the size of an input. */
static inline uint8_t *segment_next_block(const struct segment *segment, uint64_t fragment,
                                          const struct block_view *view, size_t widening, uint8_t **at)
{
    uint8_t *piece = *at + (fragment - segment->first) * view->width * widening;
    *at += view_length(view, segment->first, segment->fragments) * widening;
    return piece;
}

/* Returns the view of a member's input or output that has a single block. */
static inline const struct block_view *member_view(const struct members *members, uint32_t member,
                                                   enum side side)
{
    return members->each[member].sides[side].views;
}

/* Returns the view of the block for `rank`, in an input or output that has one block per rank. */
static inline struct block_view member_view_for(const struct members *members, uint32_t member,
                                                enum side side, uint32_t rank)
{
    return side_view(&members->each[member].sides[side], rank);
}

/* Copies one fragment of a block to a member's output. A shared-memory window is about to be read, so a
 * copy to one is kept in the cache. */
static inline void layout_copy_out(const struct members *members, const struct block_view *to,
                                   uint64_t fragment, const uint8_t *piece)
{
    const size_t bytes = view_length(to, fragment, 1);
    if (bytes)
        (to->windowed ? local_copy_hot : local_copy_out)(&members->call, view_at(to, fragment), piece, bytes);
}
