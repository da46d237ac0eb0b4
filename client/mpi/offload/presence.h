/* Makes sure that every rank of the job has the shim, before the shim sends anything that a rank without it
 * could take for the program's own. */
#pragma once

#include <mpi.h>

/* Right after MPI has started: makes the shim's own copy of MPI_COMM_WORLD. If some rank never does the same,
 * this says so and ends the process. */
MPI_Comm presence_copy_world(void);
