/* One call for the simulator: each node's shape, what it gives, and what it must end with. */
#pragma once

#include "daemon/algorithms/algorithms.h"
#include "tests/harness/testing.h"

enum block_sizes {
    BLOCKS_EVEN,
    BLOCKS_RAGGED, /* from none to twice `count` elements */
    BLOCKS_SPARSE, /* ragged, and all but a few empty */
    BLOCKS_KINDS,
};

struct problem {
    const struct algorithm *algorithm;
    enum collective collective;
    uint32_t size, root, radix, window;
    uint32_t runs; /* of a scan: `size` or more */
    size_t element_bytes;
    size_t count; /* elements in the vector, or in a block */
    size_t padded_count; /* elements */
    enum block_sizes blocks;
    uint64_t seed; /* of the blocks' sizes and the runs' places */
};

/* A node's shape, and the arrays that it points to. */
struct view {
    struct shape shape;
    size_t *bounds, *result_bounds;
    uint32_t *run_nodes;
    size_t bytes[BUFFER_COUNT]; /* the schedule decides that of BUFFER_SCRATCH */
};

/* A span that holds the total of one block over the nodes, or in a scan the runs, from `first` up to
 * `end`. */
struct part {
    struct span span;
    uint32_t block, first, end;
};

#define PARTS_MAX 4096

void view_open(struct view *view, const struct problem *problem, uint32_t node);
void view_close(struct view *view);

/* Lists what a node starts with, or must end with, and returns the number of parts. */
uint32_t problem_parts(const struct problem *problem, const struct shape *shape, enum side side,
                       struct part parts[PARTS_MAX]);

static inline bool has_root(const struct algorithm *algorithm)
{
    return algorithm->collectives & (FOR(BCAST) | FOR(REDUCE) | FOR(GATHER) | FOR(SCATTER));
}

/* Fails the test, and says for which problem. */
PRINTF(2) void problem_fail(const struct problem *problem, const char *format, ...);

#define REQUIRE(problem, condition, ...) ((condition) ? (void)0 : problem_fail((problem), __VA_ARGS__))

/* A hash that depends on the order of its arguments. */
uint64_t hash_pair(uint64_t left, uint64_t right);

/* From 0 up to `limit`. */
uint32_t draw(uint64_t *seed, size_t limit);

/* 1 to 33, 64, 100 and 1,000, and then 0. */
uint32_t next_size(uint32_t size);
