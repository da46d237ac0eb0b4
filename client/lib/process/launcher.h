/* Reads the job name, rank and size from the launcher's environment variables. */
#pragma once

#include "client/lib/process/error.h"

struct launch {
    char name[1024];
    int rank, size;
};

/* Fills `launch` from the first launcher whose variables are set. Returns COLLD_ERR_ARGUMENT if there is
 * none, or if they are invalid. */
colld_status launch_read(struct launch *launch);
