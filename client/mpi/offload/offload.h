/* Decides whether a collective runs in colld or in MPI, and runs it in colld if so.
 *
 * A call that is left to MPI is checked by colld first (see user_op.h), or else it is recorded. */
#pragma once

#include "client/mpi/base/arithmetic.h"
#include "client/mpi/base/call.h"

struct decision {
    enum offload_choice choice;
    struct communicator *communicator; /* NULL for a neighbour collective */
    struct arithmetic arithmetic;
};

/* Decides alike on all ranks. If the communicator has no group yet, a `blocking` call creates one. */
struct decision offload_choose(const struct call *call, bool blocking);

/* Not an MPI error code: the caller is to make MPI's own call, and after a blocking one to call
 * recording_leave. */
#define FALLS_THROUGH (-1)

/* Runs a blocking collective. Returns FALLS_THROUGH, or an MPI code. An error has already been raised on
 * the communicator. */
int offload(const struct call *call);

/* Starts a non-blocking collective, and sets `*request`. Returns as offload does. */
int offload_post(const struct call *call, MPI_Request *request);

/* The same for a call that is known to be offloaded. Does not count it in the report. */
int offload_start(const struct call *call, const struct decision *decision, MPI_Request *request);

/* Call after posting in MPI a call that fell through, with the `code` that MPI returned. May replace
 * `*request` with one of the shim's. Returns the code for the program. */
int offload_follow(const struct call *call, int code, MPI_Request *request);

/* Call in place of a collective that this rank has refused. It fails that call on the other ranks. */
void offload_forfeit(MPI_Comm comm);
