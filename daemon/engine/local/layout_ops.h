/* How each family of collectives packs the members' inputs into a segment's buffers for the exchange
 * between nodes, and unpacks the results. struct shape describes the layout that the algorithms expect.
 *
 * A large block that needs no reducing on this node is not copied. Its range of the buffers is mapped to the
 * member's input instead. Likewise a range may be mapped to a member's output, so that the exchange writes
 * its final values there. */
#pragma once

#include "daemon/algorithms/patterns/shape.h"
#include "daemon/engine/local/address_map.h"
#include "daemon/engine/local/members.h"

/* One segment of the current call: a range of fragments, and the buffers that hold them. */
struct segment {
    uint64_t first, fragments;
    size_t count; /* this and the bounds are as in struct shape */
    size_t *bounds, *result_bounds; /* each has room for nodes + 1 entries */
    size_t bytes[BUFFER_SCRATCH]; /* the sizes of BUFFER_DATA and BUFFER_RESULT */
    uint8_t *buffers[BUFFER_SCRATCH];

    struct address_map current; /* where the data is now; at first, that is the inputs */
    struct address_map outputs; /* where final values may be written */
};

/* The smallest parts of blocks that are mapped. A part that is sent becomes a packet of its own. */
#define MAPPED_BYTES_MIN KIB
#define MAPPED_SENT_BYTES_MIN (32 * KIB)

/* A range of BUFFER_DATA. */
struct byte_range {
    size_t from, to;
};

/* What `collect` fills in a segment: a range, and within it a part that no other node needs. */
struct contribution {
    struct byte_range whole, local;
};

/* Fragments are processed in order. `collect` packs one and `deliver` unpacks one. Both return false if
 * they must wait for a member. */
struct layout_ops {
    /* Fills in every field except `buffers`, given `first` and `fragments`. */
    void (*measure)(const struct members *members, struct segment *segment);
    /* Fills in the two maps, given `buffers`. NULL if the family maps nothing. */
    void (*map)(struct members *members, struct segment *segment);
    bool (*collect)(struct members *members, const struct segment *segment, uint64_t fragment);
    bool (*deliver)(struct members *members, const struct segment *segment, uint64_t fragment);
    struct contribution (*contribution)(const struct members *members, const struct segment *segment);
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

/* The contribution of a node that fills all of BUFFER_DATA if it has any inputs. */
struct contribution layout_whole_contribution(const struct members *members, const struct segment *segment);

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

/* Maps a block's part of the segment, which starts at `*at`, to the member's buffer if that is allowed and
 * the part has at least `least` bytes. Advances `*at` to the next block. */
void layout_map(struct members *members, struct segment *segment, uint32_t member, enum side side,
                const struct block_view *view, size_t least, uint8_t **at);

/* Returns the only member whose output takes the whole result, or UINT32_MAX if there are several or none.
 * Members that share a window count as one. */
uint32_t layout_sole_receiver(const struct members *members);

/* Returns true if collecting must skip `piece`, because it is mapped to an input. */
static inline bool segment_is_mapped(const struct segment *segment, uint8_t *piece)
{
    return segment->current.count && address_map_find(&segment->current, piece, 1).at != piece;
}

/* Copies one fragment of a member's input to `piece`, unless that is mapped. */
static inline void layout_copy_in(const struct segment *segment, const struct block_view *from,
                                  uint64_t fragment, uint8_t *piece)
{
    const size_t bytes = view_length(from, fragment, 1);
    if (bytes && !segment_is_mapped(segment, piece))
        memcpy(piece, view_at(from, fragment), bytes);
}

/* Copies what is at `piece` now to one fragment of a member's output, unless it is there already. */
void layout_copy_out(const struct members *members, const struct segment *segment,
                     const struct block_view *to, uint64_t fragment, uint8_t *piece);
