/* Which CPU each worker is pinned to. */
#pragma once

#include "daemon/config/config.h"

/* Gives each worker a CPU, by the kernel's number, or -1 to leave it unpinned. It chooses among the CPUs that
 * the calling thread may use. `device` is the first network device, or NULL. Logs the choice, or what is
 * wrong. */
int placement_choose(const struct config *config, const char *device, int cpus[WORKERS_MAX]);
