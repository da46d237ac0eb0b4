/* The algorithms that run between nodes. Each is a pure function from a shape to one node's schedule, with
 * a formula for its cost. Each reduces in an order fixed by the node numbers, whatever order packets
 * arrive in.
 *
 * The cost comments use P for nodes, k for the radix, w for the window, L for log_k P, and n for the bytes
 * of BUFFER_DATA. They assume that P is a power of k; the cost functions cover any P. The sources are
 * listed in docs/algorithms.md. */
#pragma once

#include "daemon/algorithms/patterns/schedule.h"
#include "proto/shm/collective.h"

/* The input of a cost formula. It assumes blocks of equal size and, for a scan, one run of ranks per node. */
struct cost_params {
    uint32_t size, radix, window; /* `size` is 2 or more */
    double bytes; /* of BUFFER_DATA */
};

/* The cost of one segment, for the worst node and root. The `costs` test rejects a loose bound. Credits
 * and the control messages of one-sided steps are not counted. */
struct cost {
    double rounds; /* the length of the longest chain of dependent transfers */
    double messages, bytes; /* the most that a node sends, or receives */
    double path; /* bytes on the longest chain, where that is more than `bytes` */
    double worked; /* bytes that the busiest node reads to reduce or copy */
};

enum trait {
    TRAIT_RADIX = 1 << 0, /* it uses `radix` */
    TRAIT_WINDOW = 1 << 1, /* it uses `window` */
    TRAIT_ONE_SIDED = 1 << 2, /* only a rule can choose it */
    TRAIT_PADS_ALL = 1 << 3, /* `padded` is to be the largest block */
    TRAIT_PADS_SMALL = 1 << 4, /* `padded` is to be the largest block for which forwarding is cheaper */
};

#define FOR(collective) (1U << COLLECTIVE_##collective)

struct algorithm {
    const char *name;
    uint32_t collectives; /* a bit for each */
    unsigned traits;
    builder *build; /* NULL where the data is piggybacked in the agreement */
    struct cost (*cost)(const struct cost_params *params);
    const char *summary;
};

/* Every algorithm, followed by NULL. */
extern const struct algorithm *const algorithms[];

/* Returns the collective's algorithm with this name, ignoring case, or NULL if there is none. */
const struct algorithm *algorithm_find(enum collective collective, const char *name);

/* Returns true if the algorithm implements the collective. */
static inline bool algorithm_serves(const struct algorithm *algorithm, enum collective collective)
{
    return algorithm->collectives >> collective & 1;
}

extern const struct algorithm piggyback;
extern const struct algorithm allreduce_knomial, allreduce_scatter_allgather, allreduce_ring,
    allreduce_double_tree, allreduce_sliding_window;
extern const struct algorithm bcast_knomial, bcast_scatter_allgather, bcast_double_tree;
extern const struct algorithm reduce_knomial, reduce_scatter_gather, reduce_double_tree;
extern const struct algorithm allgather_knomial, allgather_ring, allgather_bruck, allgather_direct;
extern const struct algorithm reduce_scatter_knomial, reduce_scatter_ring, reduce_scatter_two_rings;
extern const struct algorithm alltoall_pairwise, alltoall_bruck, alltoall_hybrid, alltoall_put, alltoall_get;
extern const struct algorithm gather_knomial, gather_direct, scatter_knomial, scatter_direct;
extern const struct algorithm scan_doubling;
