/* What colld needs to know of MPI's types. */
#pragma once

#include <mpi.h>

#include "colld.h"
#include "proto/base/base.h"

struct datatype {
    MPI_Datatype handle;
    MPI_Count size, extent;
    bool is_dense; /* its data lies from the buffer's start, in order and without gaps */
    int reduced_as; /* a colld_type, or -1 */
};

/* Once, after MPI has started. */
void datatypes_learn(void);

/* Returns an MPI error code. A derived type is found to be dense only where `count` of it are worth the look.
 */
int datatype_describe(MPI_Datatype handle, MPI_Count count, struct datatype *type);

/* The predefined type that colld reduces this one as, or NULL. */
const struct datatype *datatype_element(MPI_Datatype handle);
