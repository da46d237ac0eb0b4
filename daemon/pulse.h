/* Tells the service manager how the daemon is, and that all its threads still run. */
#pragma once

#include "daemon/daemon.h"

/* Leaves `*out` alone without a service manager. */
int pulse_new(struct daemon *daemon, struct pulse **out);
void pulse_free(struct pulse *pulse);
