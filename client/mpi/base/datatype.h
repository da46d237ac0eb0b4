/* Finds the size and layout of MPI datatypes, and the colld type that each is reduced as. */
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

/* Builds the table of predefined types. Call it once, after MPI has started. */
void datatypes_init(void);

/* Fills in `type`, and returns an MPI error code. `count` must be positive. A derived type is checked for
 * density only if `count` elements are large enough to repay the check. */
int datatype_describe(MPI_Datatype handle, MPI_Count count, struct datatype *type);

/* Returns the bytes of data in one element. Returns 0 for a handle that is no type. */
MPI_Count datatype_size(MPI_Datatype handle);

/* Returns the predefined type that colld reduces this one as, or NULL if it is not such a type. */
const struct datatype *datatype_element(MPI_Datatype handle);

/* The same for a derived type that consists of only one such type, which has no padding. */
const struct datatype *datatype_sole_element(MPI_Datatype handle);

/* Sets `*held` to a type of the same layout that stays valid if `handle` is freed. Accepts MPI_DATATYPE_NULL.
 * Returns an MPI error code. */
int datatype_hold(MPI_Datatype handle, MPI_Datatype *held);

/* Frees a type from datatype_hold. */
void datatype_release(MPI_Datatype held);
