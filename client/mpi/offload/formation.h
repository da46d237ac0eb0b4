/* Creates the colld group for a communicator. It succeeds on all ranks or on none. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#include "client/mpi/offload/spare_groups.h"

/* Returns the communicator's group, whose `group` is NULL on every rank if there is none. Collective over an
 * intracommunicator. A rank that has run out of memory passes false for `able`, which fails the join. */
struct formed_group formation_join(MPI_Comm comm, bool able);

/* Gives up a group, and lets joins be tried again after a limit was hit. A `reusable` group becomes spare. */
void formation_leave(struct formed_group formed, bool reusable);
