/* A collective as the MPI program called it. */
#pragma once

#include <mpi.h>

#include "proto/shm/collective.h"

/* One side's buffer. It has `count` in each block or else `counts`, and `type` in each or else `types`. */
struct message {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    const void *counts, *displacements;
    const MPI_Datatype *types; /* with these, displacements are in bytes */
};

/* How a call's arrays are written. */
enum dialect {
    DIALECT_C,
    DIALECT_LARGE_COUNTS,
};

/* colld has none of these, and only counts them. */
#define COLLECTIVE_NEIGHBOURS COLLECTIVE_COUNT

struct call {
    enum collective collective;
    enum dialect dialect;
    MPI_Comm comm;
    MPI_Op op;
    int root;
    struct message sides[SIDES];
};

/* A side that is given nothing more is never looked into. */
static inline void call_begin(struct call *call, enum collective collective, enum dialect dialect,
                              MPI_Comm comm)
{
    call->collective = collective;
    call->dialect = dialect;
    call->comm = comm;
    call->op = MPI_OP_NULL;
    call->root = 0;
    call->sides[INPUT].buffer = call->sides[OUTPUT].buffer = NULL;
}

/* An entry of `counts` or of `displacements`. */
static inline MPI_Count call_number(const struct call *call, const void *array, int index)
{
    _Static_assert(sizeof(MPI_Aint) == sizeof(int64_t), "the wide arrays");
    return call->dialect == DIALECT_LARGE_COUNTS ? ((const MPI_Count *)array)[index]
                                                 : ((const int *)array)[index];
}

static inline MPI_Datatype message_type(const struct message *message, int index)
{
    return message->types ? message->types[index] : message->type;
}
