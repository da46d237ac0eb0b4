/* Hands a translated call to libcolld. */
#pragma once

#include "client/mpi/offload/translation.h"

/* Blocks if `request` is NULL. It calls nothing of MPI's, so any thread may post. */
colld_status submission_run(const struct translation *translation, colld_request **request);

/* The MPI error code for a call that colld has failed with `status` and `sentence`. */
int submission_error(const struct translation *translation, colld_status status, const char *sentence);
