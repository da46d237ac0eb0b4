/* The algorithms among nodes. Each is a pure function from a shape to one node's schedule, with a formula for
 * its cost. Whatever the order in which packets arrive, each combines in an order fixed by the nodes'
 * numbers. */
#pragma once

#include "daemon/algorithms/patterns/schedule.h"
#include "proto/shm/collective.h"

/* A shape with blocks of equal size, and for a scan with one run on each node. */
struct load {
    uint32_t size, radix, window; /* `size` is 2 or more */
    double bytes; /* of BUFFER_DATA */
};

/* Upper bounds for one segment, credits and the notices of one-sided steps aside. */
struct cost {
    double rounds; /* transfers in the longest chain that wait for one another */
    double messages, bytes; /* the most that a node sends, or receives */
    double path; /* bytes on the longest chain, where that is more than `bytes` */
    double worked; /* bytes that the busiest node reads to reduce or copy */
};

enum trait {
    TRAIT_RADIX = 1 << 0, /* it uses `radix` */
    TRAIT_WINDOW = 1 << 1, /* it uses `window` */
    TRAIT_ONE_SIDED = 1 << 2, /* only a rule can choose it */
    TRAIT_PADS_ALL = 1 << 3, /* `padded` is to be the largest block */
    TRAIT_PADS_SMALL = 1 << 4, /* `padded` is to be the largest block that is worth forwarding */
};

#define FOR(collective) (1U << COLLECTIVE_##collective)

struct algorithm {
    const char *name;
    uint32_t collectives; /* a bit for each */
    unsigned traits;
    builder *build; /* NULL where the data is piggybacked in the agreement */
    struct cost (*cost)(const struct load *load);
    const char *summary;
};

/* Ends with NULL. */
extern const struct algorithm *const algorithms[];

/* In any letter case. NULL if the collective has none of this name. */
const struct algorithm *algorithm_find(enum collective collective, const char *name);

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
