/* Gives a call to colld, or leaves it to MPI. */
#pragma once

#include "client/mpi/call.h"

/* Not an MPI error code. Every rank of the communicator gets it, or none. */
#define FALLS_THROUGH (-1)

/* Otherwise they return an error code that the communicator's handler has seen. */
int offload(const struct call *call);
int offload_post(const struct call *call, MPI_Request *request);
