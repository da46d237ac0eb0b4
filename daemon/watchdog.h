/* Sends systemd the daemon's status line, and watchdog keep-alives for as long as every data thread
 * responds. */
#pragma once

#include "daemon/daemon.h"

/* Starts the periodic notifications. Without a service manager, succeeds and leaves `*out` unchanged.
 * Returns 0 or -ENOMEM. */
int watchdog_new(struct daemon *daemon, struct watchdog **out);

/* Stops the notifications. Accepts NULL. */
void watchdog_free(struct watchdog *watchdog);
