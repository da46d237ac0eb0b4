/* How far a node has got in a group's calls. */
#pragma once

#include "proto/base/base.h"

struct position {
    uint64_t call; /* the first that has not completed */
    uint64_t fragment; /* the first of that call that has not been written to the outputs */
};

/* Returns the earlier of two positions. */
static inline struct position position_min(struct position a, struct position b)
{
    return (ORDER(a.call, b.call) ?: ORDER(a.fragment, b.fragment)) < 0 ? a : b;
}
