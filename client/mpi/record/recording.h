/* Records the collectives that MPI runs without colld's check. In watch mode those are all of them. */
#pragma once

#include "client/mpi/base/call.h"
#include "client/mpi/record/comms.h"

/* Records a collective that is about to be passed to MPI. Unless it is non-blocking, call recording_leave
 * afterwards. */
void recording_add(const struct call *call, enum call_form form);

/* Records another function that is collective over `comm`, such as a constructor. Returns the communicator's
 * entry, or NULL if it has none. */
struct recorded_comm *recording_add_function(enum mpi_function function, MPI_Comm comm, bool blocks);

/* Ends this thread's blocking call, if it is in one. */
void recording_leave(void);
