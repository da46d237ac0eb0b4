/* Hands a translated call to libcolld. */
#pragma once

#include "client/mpi/offload/translation.h"

/* Makes the libcolld call, and returns its status. Blocks if `request` is NULL. Never calls MPI, so any
 * thread may post. */
colld_status submission_run(const struct translation *translation, colld_request **request);

/* Returns the MPI error code for a call that ended in colld with this status and message. */
int submission_error(const struct call *call, const struct communicator *communicator, colld_status status,
                     const char *text);
