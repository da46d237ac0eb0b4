/* A rank's name, number and group size, as its launcher left them in the environment. */
#pragma once

#include "client/lib/process/error.h"

struct launch {
    char name[1024];
    int rank, size;
};

colld_status launch_read(struct launch *launch);
