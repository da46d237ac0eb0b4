/* Gives a call to colld, or leaves it to MPI.
 *
 * A reduction that colld cannot run is left to MPI, but still takes a turn in colld as an external reduction.
 * Ranks that disagree on the op or the type then get an error, instead of waiting in different libraries. */
#pragma once

#include "client/mpi/base/call.h"

/* Not an MPI error code: the caller is to make MPI's own call. */
#define FALLS_THROUGH (-1)

/* Otherwise these return an error code that the communicator's handler has seen. */
int offload(const struct call *call);
int offload_post(const struct call *call, MPI_Request *request);

/* After MPI's own post of a call that fell through has returned `code`. May replace `*request` by one of the
 * shim's. Returns the code for the program. */
int offload_follow(const struct call *call, int code, MPI_Request *request);
