/* Reductions that colld cannot compute: those with a user-defined op, or a type that it lacks.
 *
 * colld checks each like any other call. A small one with a user-defined op travels with that check, as an
 * allgather. Each rank then applies the op itself, in rank order, so the op need not commute. The rest are
 * left to MPI after the check. */
#pragma once

#include "client/mpi/base/call.h"
#include "client/mpi/offload/communicator.h"

/* Returns the bytes of a rank's input, or 0 if its arguments are invalid. */
size_t user_op_bytes(const struct call *call, const struct communicator *communicator);

/* Returns true if a blocking call of this size is faster in colld. The answer is the same on all ranks. */
bool user_op_is_offloaded(const struct call *call, const struct communicator *communicator, size_t bytes);

/* Has colld only check the call. Blocks if `request` is NULL. Never calls MPI. */
colld_status user_op_check(const struct call *call, const struct communicator *communicator, size_t bytes,
                           uint64_t sequence, colld_request **request);

/* Runs a blocking call that is offloaded. The backlog must be empty. Returns an MPI error code. */
int user_op_run(const struct call *call, const struct communicator *communicator, size_t bytes);
