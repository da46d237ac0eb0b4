/* A call's buffers in colld's terms. Calls that only move data count in bytes, since ranks may describe the
 * same data by different types. */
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

/* Packs the input if need be. Returns an MPI error code, and must be closed whatever that is. */
int translation_open(struct translation *translation, const struct call *call,
                     const struct communicator *communicator, struct arithmetic arithmetic);

/* Unpacks the output if the call's `code` is MPI_SUCCESS, and returns what has become of that. */
int translation_close(struct translation *translation, int code);
