/* Translates an MPI call's buffers, counts and datatypes into libcolld's arguments. Calls that only move
 * data count in bytes, since ranks may describe the same data with different types. */
#pragma once

#include "client/mpi/base/arithmetic.h"
#include "client/mpi/base/call.h"
#include "client/mpi/offload/communicator.h"
#include "client/mpi/offload/packing.h"

struct operand {
    bool is_given; /* this rank has this side, and not in place */
    void *data;
    size_t count; /* of each block, unless there are counts */
    size_t *counts, *offsets; /* in the communicator's table, until its next call */
    struct packed packed;
};

struct translation {
    const struct call *call; /* its buffers and arrays are read only by translation_open */
    const struct communicator *communicator;
    struct arithmetic arithmetic;
    struct operand operands[SIDES];
};

/* Checks and translates the arguments, and packs the input if needed. Borrows `call` and `communicator`.
 * Returns an MPI error code. Call translation_close even after an error. */
int translation_open(struct translation *translation, const struct call *call,
                     const struct communicator *communicator, struct arithmetic arithmetic);

/* Unpacks the output if `code` is MPI_SUCCESS, and frees the bounce buffers. Returns `code`, or the error
 * from unpacking. */
int translation_close(struct translation *translation, int code);

/* Returns true if translation_open may read this side's counts and types on `rank`, as MPI does. */
bool translation_reads_side(const struct call *call, int rank, enum side side);
