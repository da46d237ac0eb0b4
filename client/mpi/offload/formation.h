/* Creates the colld group for a communicator. It succeeds on all ranks or on none. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#include "client/mpi/offload/spare_groups.h"

#define GROUP_SUFFIX_BYTES 40

/* Any but the first fails the join. */
enum readiness {
    READY,
    UNWILLING,
    OUT_OF_MEMORY,
};

/* Returns a new group of the communicator's ranks, whose `group` is NULL on every rank if there is none.
 * Collective over an intracommunicator. The first must be MPI_COMM_WORLD's own. */
struct formed_group formation_join(MPI_Comm comm, enum readiness readiness);

/* Writes what follows the job's name in the name of a later group. */
void formation_suffix(struct group_identity identity, char suffix[GROUP_SUFFIX_BYTES]);

/* Gives up a group, and lets joins be tried again after a limit was hit. A `reusable` group becomes spare. */
void formation_leave(struct formed_group formed, bool reusable);
