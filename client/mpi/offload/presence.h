/* Checks that every rank of the job has loaded the shim. This comes before the shim sends anything that a
 * rank without it could mistake for the program's own traffic. */
#pragma once

#include <mpi.h>

/* Returns the shim's own copy of MPI_COMM_WORLD. Collective; call it right after MPI starts. If some rank
 * does not call it in time, prints an error and aborts the job. */
MPI_Comm presence_copy_world(void);
