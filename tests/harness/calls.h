/* Any collective of colld.h as data, with a description of each that shares nothing with the product's. */
#pragma once

#include <stdbool.h>

#include "colld.h"

enum function {
    BARRIER,
    FANIN,
    FANOUT,
    BCAST,
    ALLREDUCE,
    REDUCE,
    SCAN,
    EXSCAN,
    REDUCE_SCATTER,
    REDUCE_SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLTOALL,
    ALLTOALLV,
    FUNCTIONS
};

enum end {
    SRC,
    DST,
    ENDS
};

/* What a rank has at one end of a call. */
enum holding {
    NO_BLOCK,
    ONE_BLOCK,
    ALL_BLOCKS, /* one for each rank */
};

extern const struct function_info {
    const char *name;
    enum holding at_root[ENDS], elsewhere[ENDS];
    bool reduces, varies;
} functions[FUNCTIONS];

/* Each function uses only the fields that apply to it. A bcast uses the DST buffer. */
struct call_arguments {
    enum function function;
    void *buffers[ENDS];
    const size_t *counts[ENDS], *offsets[ENDS];
    size_t count;
    colld_type type;
    colld_op op;
    int root;
};

/* Prepares the call if `plan` is given, and otherwise makes it. */
colld_status call_function(colld_group *group, const struct call_arguments *arguments,
                           colld_request **request, colld_plan **plan);
/* Makes the call. If it is non-blocking, waits for it at once. */
colld_status call_and_wait(colld_group *group, const struct call_arguments *arguments, bool blocking);

static inline bool function_has_data(enum function function)
{
    return functions[function].at_root[SRC] != NO_BLOCK;
}

static inline bool function_has_root(enum function function)
{
    const struct function_info *info = &functions[function];
    return function == FANIN || function == FANOUT || info->at_root[SRC] != info->elsewhere[SRC] ||
           info->at_root[DST] != info->elsewhere[DST];
}
