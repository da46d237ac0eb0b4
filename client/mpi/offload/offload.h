/* Decides whether a collective runs in colld or in MPI, and runs it in colld if so.
 *
 * A reduction that colld cannot run is left to MPI, but is still announced to colld as an external
 * reduction. Ranks that disagree on the op or the type then get an error, instead of hanging in different
 * libraries. */
#pragma once

#include "client/mpi/base/call.h"

/* Not an MPI error code: the caller is to make MPI's own call. */
#define FALLS_THROUGH (-1)

/* Runs a blocking collective. Returns FALLS_THROUGH, or an MPI code. An error has already been raised on
 * the communicator. */
int offload(const struct call *call);

/* Starts a non-blocking collective, and sets `*request`. Returns as offload does. */
int offload_post(const struct call *call, MPI_Request *request);

/* Call after posting in MPI a call that fell through, with the `code` that MPI returned. May replace
 * `*request` with one of the shim's. Returns the code for the program. */
int offload_follow(const struct call *call, int code, MPI_Request *request);
