/* Chooses the CPU that each worker is pinned to. */
#pragma once

#include "daemon/config/config.h"

/* Fills `cpus` with a kernel CPU number for each worker, or -1 to leave it unpinned. Uses only CPUs that
 * the calling thread may run on. `device` is the first network device, or NULL. Logs the choice or the
 * error. Returns 0 or a negative errno. */
int placement_choose(const struct config *config, const char *device, int cpus[WORKERS_MAX]);
