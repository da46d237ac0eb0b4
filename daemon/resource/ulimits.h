/* Keeps the daemon within its resource limits, so that none of them ends it by a signal. The limit on open
 * files is not dealt with here. */
#pragma once

#include "daemon/config/config.h"

/* Gives every later thread a stack of 1 MiB, and keeps SIGXFSZ from ending the process. Exits with a message
 * if there is too little stack or memory even to read the settings. It may run before the libraries'
 * constructors. */
void ulimits_prepare(void);

/* Refuses limits that a daemon with these settings cannot serve under. From now on the daemon sends itself
 * SIGTERM shortly before a hard limit on CPU time. Call it once, just before daemon_run. Logs a failure. */
int ulimits_start(const struct config *config);

enum mapping {
    MAPPING_SHARED,
    MAPPING_PRIVATE, /* counts against the limit on data size too */
};

/* Returns -ENOMEM if a new mapping would leave UCX too little under the limits on memory, and otherwise 0.
 * UCX aborts on some failed allocations. For any thread. */
int ulimits_check_room(enum mapping kind, size_t bytes);

/* For a daemon that has stopped in order: EX_TEMPFAIL if that was for its CPU time, and otherwise 0. */
int ulimits_exit_status(void);
