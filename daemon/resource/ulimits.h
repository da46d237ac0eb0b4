/* Keeps the daemon within its resource limits, so that exceeding one never kills it with a signal. For the
 * limit on open files, see descriptors.h. */
#pragma once

#include "daemon/config/config.h"

/* Gives every later thread a stack of 1 MiB, and keeps SIGXFSZ from ending the process. Exits with a message
 * if there is too little stack or memory even to read the settings. It may run before the libraries'
 * constructors. */
void ulimits_prepare(void);

/* Checks that the limits are high enough for these settings. From now on, the daemon sends itself SIGTERM
 * shortly before it reaches a hard limit on CPU time. Call it once, just before daemon_run. Returns 0, or
 * logs the failure and returns -errno. */
int ulimits_start(const struct config *config);

enum mapping {
    MAPPING_SHARED,
    MAPPING_PRIVATE, /* counts against the limit on data size too */
};

/* Returns 0 if a new mapping would leave UCX enough room under the memory limits, and otherwise -ENOMEM.
 * UCX aborts on some failed allocations. Any thread may call it. */
int ulimits_check_room(enum mapping kind, size_t bytes);

/* Returns the exit status after a clean stop: EX_TEMPFAIL if the CPU time limit caused it, and otherwise
 * 0. */
int ulimits_exit_status(void);
