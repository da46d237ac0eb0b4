/* The arguments of a collective, as the MPI program passed them. */
#pragma once

#include <mpi.h>

#include "proto/shm/mpi_record.h"

/* The send or the receive buffer. Either every block has `count` elements, or `counts` gives each block's.
 * The same goes for `type` and `types`. */
struct message {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    const void *counts, *displacements;
    const MPI_Datatype *types; /* with these, displacements are in bytes */
};

/* The integer width of a call's counts and displacements. */
enum count_width {
    COUNTS_INT,
    COUNTS_LARGE,
};

/* A neighbourhood collective, which always runs in MPI. These values follow those of colld's collectives. */
#define COLLECTIVE_NEIGHBOR(kind) ((enum collective)FUNCTION_Neighbor_##kind)

struct call {
    enum collective collective;
    enum count_width count_width;
    MPI_Comm comm;
    MPI_Op op;
    int root;
    struct message sides[SIDES];
};

/* Initializes a call with no op, root or buffers. A side's other fields stay unset: the caller sets them
 * for the sides that the collective has, and the others are never read. */
static inline void call_begin(struct call *call, enum collective collective, enum count_width count_width,
                              MPI_Comm comm)
{
    call->collective = collective;
    call->count_width = count_width;
    call->comm = comm;
    call->op = MPI_OP_NULL;
    call->root = 0;
    call->sides[INPUT].buffer = call->sides[OUTPUT].buffer = NULL;
}

/* Returns an entry of `counts` or `displacements`, whichever width it has. */
static inline MPI_Count call_number(const struct call *call, const void *array, int index)
{
    _Static_assert(sizeof(MPI_Aint) == sizeof(int64_t), "the wide arrays");
    return call->count_width == COUNTS_LARGE ? ((const MPI_Count *)array)[index]
                                             : ((const int *)array)[index];
}

/* Returns the datatype of block `index`. */
static inline MPI_Datatype message_type(const struct message *message, int index)
{
    return message->types ? message->types[index] : message->type;
}
