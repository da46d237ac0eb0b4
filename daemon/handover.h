/* Leaves the running jobs to the next daemon, and takes them from the last. */
#pragma once

#include "daemon/daemon.h"

/* Before the first turn of the loop. What cannot be taken over is logged and let go. */
void handover_inherit(struct daemon *daemon);

/* Pauses every group. The process ends when that is done, at drain_timeout, or if this is called again. */
void handover_begin(struct daemon *daemon);
