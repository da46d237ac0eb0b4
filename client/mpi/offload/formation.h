/* Makes a group of a communicator's ranks: on all of them, or on none. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#include "colld.h"

/* Collective over an intracommunicator. A rank that is not `able`, for want of memory, makes it fail. */
colld_group *formation_join(MPI_Comm comm, bool able);
/* Accepts NULL. */
void formation_leave(colld_group *group);
