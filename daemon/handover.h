/* Hands the running jobs from one daemon to the next across a restart, through systemd's fd store. */
#pragma once

#include "daemon/daemon.h"

/* Restores the previous daemon's clients and groups. Call it before the event loop starts. Whatever cannot
 * be restored is logged and dropped. */
void handover_inherit(struct daemon *daemon);

/* Starts pausing every group. The process exits when that is done, after drain_timeout, or if this is
 * called again. */
void handover_begin(struct daemon *daemon);
