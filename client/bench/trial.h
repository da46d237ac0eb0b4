/* A trial is one collective with one set of arguments. It is checked, timed, and reported as one row. */
#pragma once

#include "client/bench/collectives.h"

#define ROTATING_ROOT (-1)

/* A trial's call for one root. */
struct root_call {
    struct call call;
    colld_plan *plan; /* NULL unless the trial is persistent */
    unsigned char *input, *output; /* where the data is, even if the call says COLLD_IN_PLACE */
};

struct trial {
    const struct collective *collective;
    const struct type *type;
    const struct op *op;
    struct world world;
    void *input, *output;
    size_t count; /* of a block, on average, where a buffer is split */
    int root;
    bool in_place, posted, persistent;
    int64_t work; /* nanoseconds of CPU time between a posted call and its wait */

    /* From trial_open to trial_close. */
    size_t *counts, *offsets; /* of this rank's split buffers */
    struct root_call *root_calls;
    int root_count, next_root;
};

/* Computes the calls' arguments, and prepares any persistent calls, so that none of that is timed. */
void trial_open(struct trial *trial);

/* Frees what trial_open made. */
void trial_close(struct trial *trial);

/* Runs one call to completion, and moves on to the next root. */
void trial_run(struct trial *trial);

/* Returns true if the collective has any of these traits. */
static inline bool trial_has(const struct trial *trial, unsigned traits)
{
    return trial->collective->traits & traits;
}

/* Returns the number of blocks in a rank's larger buffer. */
static inline size_t trial_blocks(const struct trial *trial)
{
    return trial_has(trial, SPLIT) ? (size_t)trial->world.size : 1;
}

/* Returns the size of a rank's larger buffer. */
static inline size_t trial_bytes(const struct trial *trial)
{
    return trial_blocks(trial) * trial->count * trial->type->bytes;
}
