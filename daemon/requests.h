/* Checks a client's request and hands it to the part that serves it. */
#pragma once

#include "daemon/daemon.h"

/* Serves one request. The reply may be sent later, and a duplicate after a restart gets none. May take
 * `*passed_fd`. */
void request_serve(struct daemon *daemon, struct client *client, const Pb__Request *request, int *passed_fd);
