/* The collectives that can be benchmarked, described well enough to lay out and check their buffers. */
#pragma once

#include "client/bench/arithmetic.h"
#include "client/bench/backend.h"

enum trait {
    NO_DATA = 1 << 0,
    REDUCES = 1 << 1,
    FROM_ROOT = 1 << 2, /* no other rank has an input */
    TO_ROOT = 1 << 3, /* no other rank has an output */
    SPLIT_INPUT = 1 << 4, /* into a block for each rank */
    SPLIT_OUTPUT = 1 << 5, /* into a block from each rank */
    RAGGED = 1 << 6, /* the blocks differ in length */
    PREFIX = 1 << 7, /* a scan: a rank's output excludes later ranks' inputs */
    EXCLUSIVE = 1 << 8, /* and excludes its own input too */
    ONE_BUFFER = 1 << 9, /* the call has `dst` alone */

    ROOTED = FROM_ROOT | TO_ROOT,
    SPLIT = SPLIT_INPUT | SPLIT_OUTPUT,
};

struct collective {
    const char *name;
    void (*make)(const struct call *call);
    double (*bus_factor)(int ranks); /* from algbw to busbw */
    unsigned traits;
};

/* Ends with an entry that has no name. */
extern const struct collective all_collectives[];

/* Returns true if the collective can be checked with this op. An average cannot be checked in a scan: its
 * inputs divide exactly by the number of ranks, but not by the length of a prefix. */
static inline bool collective_can_check(const struct collective *collective, const struct op *op)
{
    return !(op->divides && collective->traits & PREFIX);
}
