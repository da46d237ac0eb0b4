/* How each family of collectives lays its members' data out for the exchange among nodes, and takes their
 * results from there. See struct shape for what the algorithms expect. */
#pragma once

#include "daemon/algorithms/patterns/shape.h"
#include "daemon/engine/local/members.h"

/* One segment of the call under way. */
struct segment {
    uint64_t first, fragments;
    size_t count; /* these as in its shape */
    size_t *bounds, *result_bounds; /* with room for an entry for each node, and one more */
    size_t bytes[BUFFER_SCRATCH]; /* of the buffers before that one */
    uint8_t *buffers[BUFFER_SCRATCH];
};

/* Fragments go in order. Collecting and delivering say no if they must wait for a member. */
struct layout_ops {
    /* Fills in all but the buffers, from `first` and `fragments`. */
    void (*measure)(const struct members *members, struct segment *segment);
    bool (*collect)(struct members *members, const struct segment *segment, uint64_t fragment);
    bool (*deliver)(struct members *members, const struct segment *segment, uint64_t fragment);
};

extern const struct layout_ops vector_ops, scan_ops, gather_ops, alltoall_ops;

static inline const struct layout_ops *layout_ops_of(const struct members *members)
{
    static const struct layout_ops *const cargos[] = {[FAMILY_VECTOR] = &vector_ops,
                                                      [FAMILY_PREFIX] = &scan_ops,
                                                      [FAMILY_RANKS] = &gather_ops,
                                                      [FAMILY_PAIRS] = &alltoall_ops};
    return cargos[signature_info(&members->call.signature)->family];
}

/* Collects and delivers a vector's fragment at once, for a group on one node. */
bool layout_serve_vector(struct members *members, uint64_t fragment);

/* For cargos: where a fragment's piece of a block lies, if the segment's pieces of it start at `*at`. Moves
 * that on to the next block. Partials take `widening` times the room of inputs. */
static inline uint8_t *segment_pass(const struct segment *segment, uint64_t fragment,
                                    const struct strip *strip, size_t widening, uint8_t **at)
{
    uint8_t *piece = *at + (fragment - segment->first) * strip->width * widening;
    *at += strip_length(strip, segment->first, segment->fragments) * widening;
    return piece;
}

/* Of a side that has one block. */
static inline const struct strip *member_strip(const struct members *members, uint32_t member, enum side side)
{
    return members->each[member].sides[side].strips;
}

/* Of a side that has a block for each rank. */
static inline struct strip member_strip_for(const struct members *members, uint32_t member, enum side side,
                                            uint32_t rank)
{
    return side_strip(&members->each[member].sides[side], rank);
}

/* A window is about to be read, so a piece for one stays in the cache. */
static inline void layout_copy_out(const struct members *members, const struct strip *to, uint64_t fragment,
                                   const uint8_t *piece)
{
    const size_t bytes = strip_length(to, fragment, 1);
    if (bytes)
        (to->windowed ? local_copy_hot : local_copy_out)(&members->call, strip_at(to, fragment), piece,
                                                         bytes);
}
