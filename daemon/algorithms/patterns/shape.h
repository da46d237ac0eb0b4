/* The input of an algorithm: the sizes and layout of one segment of a call, as one node sees it. */
#pragma once

#include "proto/base/base.h"

enum buffer {
    BUFFER_DATA, /* the node's input at the start, and usually its result at the end */
    BUFFER_RESULT, /* the result of an alltoall or a scan */
    BUFFER_SCRATCH,
    BUFFER_COUNT,
};

struct span {
    enum buffer buffer;
    size_t offset, length;
};

/* It has no padding, so memcmp can compare two. */
struct shape {
    uint32_t size, self, root; /* in nodes */
    uint32_t radix, window;
    uint32_t runs;
    size_t element_bytes;

    /* For bcast, reduce, allreduce and scan: the elements of the vector. */
    size_t count;

    /* For the others: BUFFER_DATA has a block for each node, and block n is bytes bounds[n] to bounds[n + 1].
     *
     *   allgather, gather   starts with its own block, and all or the root end with every block
     *   scatter             the root starts with every block, and each ends with its own
     *   reduce_scatter      starts with every block, and ends with the total of its own
     *   alltoall            block n goes to node n, and what n sends lands in block n of BUFFER_RESULT; a
     *                       node's own block stays where it is, and is empty in BUFFER_RESULT
     *
     * In gatherv and scatterv, only the root knows the size of other nodes' blocks. */
    const size_t *bounds, *result_bounds;
    size_t padded; /* alltoall: blocks up to this size may be padded to it; the same on every node */

    /* scan: the node of each of the `runs` runs of consecutive ranks. BUFFER_DATA has a vector for each of
     * this node's runs, in order. The same place in BUFFER_RESULT gets the total of all runs before it, if
     * any. */
    const uint32_t *run_nodes;
};

/* Returns the whole vector, or all blocks, of BUFFER_DATA. */
static inline struct span whole_of(const struct shape *shape)
{
    return (struct span){BUFFER_DATA, 0,
                         shape->bounds ? shape->bounds[shape->size] : shape->count * shape->element_bytes};
}

#define SPAN_NONE ((struct span){BUFFER_DATA, 0, 0})

/* Splits `span` into `parts` nearly equal parts of whole elements, and returns one. */
static inline struct span part_of(const struct shape *shape, struct span span, uint32_t parts, uint32_t part)
{
    const size_t count = span.length / shape->element_bytes;
    const size_t first = count * part / parts, end = count * (part + 1) / parts;
    return (struct span){span.buffer, span.offset + first * shape->element_bytes,
                         (end - first) * shape->element_bytes};
}

/* Returns the offset of a node's block. A vector's blocks are its nearly equal parts. */
static inline size_t bound_of(const struct shape *shape, uint32_t node)
{
    return shape->bounds ? shape->bounds[node] : shape->count * node / shape->size * shape->element_bytes;
}

/* Returns the blocks of nodes `first` to `end` - 1. */
static inline struct span blocks_of(const struct shape *shape, uint32_t first, uint32_t end)
{
    return (struct span){BUFFER_DATA, bound_of(shape, first), bound_of(shape, end) - bound_of(shape, first)};
}

/* Returns a node's block in BUFFER_DATA. */
static inline struct span block_of(const struct shape *shape, uint32_t node)
{
    return blocks_of(shape, node, node + 1);
}

/* Returns a node's block in BUFFER_RESULT. */
static inline struct span result_of(const struct shape *shape, uint32_t node)
{
    const size_t *bounds = shape->result_bounds;
    return (struct span){BUFFER_RESULT, bounds[node], bounds[node + 1] - bounds[node]};
}

/* Returns the node `distance` places ahead in the ring, or behind if negative. |distance| must not exceed
 * the size. */
static inline uint32_t node_at(const struct shape *shape, int64_t distance)
{
    return (uint32_t)((shape->self + distance + shape->size) % shape->size);
}
