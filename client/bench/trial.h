/* One collective with one set of arguments: what is checked, timed and given a row. */
#pragma once

#include "client/bench/arithmetic.h"
#include "client/bench/backend.h"

struct trial;

struct collective {
    const char *name;
    bool has_data, has_op, has_root;
    void (*start)(const struct trial *trial);
    bool (*gives)(const struct trial *trial, int rank); /* whether the rank's input is part of the result */
    double (*bus_factor)(int ranks); /* from algbw to busbw */
};

struct trial {
    const struct collective *collective;
    const struct type *type;
    const struct op *op;
    struct world world;
    struct call call;
    int64_t work; /* nanoseconds of CPU time between a posted call and its wait */
};

/* Ends with an entry that has no name. */
extern const struct collective all_collectives[];

/* Makes the call once, to its end. */
void trial_run(const struct trial *trial);

static inline size_t trial_bytes(const struct trial *trial)
{
    return trial->call.count * trial->type->bytes;
}
