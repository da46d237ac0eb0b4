/* Creates the colld group for a communicator. It succeeds on all ranks or on none. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#include "colld.h"

/* Returns the new group, or NULL on every rank. Collective over an intracommunicator. A rank that has run
 * out of memory passes false for `able`, which fails the join. */
colld_group *formation_join(MPI_Comm comm, bool able);

/* Leaves and frees the group, if not NULL, and lets joins be tried again after a limit was hit. */
void formation_leave(colld_group *group);
