/* Hands the running jobs from one daemon to the next across a restart, through systemd's fd store. */
#pragma once

#include "daemon/daemon.h"

/* Restores the previous daemon's clients and groups. Call it before the event loop starts. Whatever cannot
 * be restored is logged and dropped. */
void handover_inherit(struct daemon *daemon);

/* Ends the process at once, with its threads still running. To the jobs, that is the same as a crash. */
_Noreturn void handover_exit(struct daemon *daemon);
