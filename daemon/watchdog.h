/* Tells the service manager how the daemon is, and that all its threads still run. */
#pragma once

#include "daemon/daemon.h"

/* Leaves `*out` alone without a service manager. */
int watchdog_new(struct daemon *daemon, struct watchdog **out);
void watchdog_free(struct watchdog *watchdog);
