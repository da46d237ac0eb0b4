/* What colld needs to know of MPI's types and ops. */
#pragma once

#include <mpi.h>

#include "client/mpi/report.h"
#include "colld.h"
#include "proto/base/base.h"

struct datatype {
    MPI_Datatype handle;
    MPI_Count size, extent;
    bool is_dense; /* its data lies from the buffer's start, in order and without gaps */
    int reduced_as; /* a colld_type, or -1 */
};

struct arithmetic {
    colld_type type;
    colld_op op;
    const struct datatype *element; /* NULL in a call that only moves bytes */
};

/* Once, after MPI has started. */
void datatypes_learn(void);

/* Returns an MPI error code. A derived type is found to be dense only where `count` of it are worth the look.
 */
int datatype_describe(MPI_Datatype handle, MPI_Count count, struct datatype *type);

/* Says whether colld can do a reduction, or why not. */
enum way arithmetic_find(MPI_Datatype type, MPI_Op op, struct arithmetic *arithmetic);
