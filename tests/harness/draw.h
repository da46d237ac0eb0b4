/* Generates a random call, and each rank's buffers and style of calling. Every rank generates the same
 * description. */
#pragma once

#include "tests/harness/calls.h"
#include "tests/harness/job.h"
#include "tests/harness/reference.h"

#define DRAWN_BYTES_MAX (700 * KIB)
/* With room for gaps, and for the small blocks beside a huge one. */
#define EXTENT_BYTES_MAX (DRAWN_BYTES_MAX + 16 * ELEMENT_BYTES_MAX * JOB_RANKS_MAX)
#define MISALIGNMENT_MAX 31

/* One end of one rank's call. Sizes are in elements. */
struct drawn_buffer {
    bool shared, has_offsets;
    size_t misalignment;
    enum {
        IGNORED_NULL,
        IGNORED_JUNK,
        IGNORED_VALID,
        IGNORED_KINDS
    } ignored_as; /* what is passed for arguments that the call is to ignore */
    enum holding holding;
    int blocks;
    size_t extent, counts[JOB_RANKS_MAX], offsets[JOB_RANKS_MAX];
};

struct drawn_style {
    bool blocking, persistent;
    enum {
        APART,
        IN_PLACE,
        SAME_POINTER
    } aliasing;
    struct drawn_buffer ends[ENDS];
};

struct drawn_call {
    uint64_t seed;
    int round, size;
    enum function function;
    colld_type type;
    colld_op op;
    int root;
    int times; /* how often the call is made, each time with new data */
    bool symmetric; /* each pair of ranks exchanges blocks of equal size */
    struct drawn_style styles[JOB_RANKS_MAX];
};

/* Returns a state from which to draw the call's data. */
uint64_t draw_call(struct drawn_call *call, int size, uint64_t seed, int round);
void drawn_call_print(const struct drawn_call *call);
