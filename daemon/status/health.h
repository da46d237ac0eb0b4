/* Collects the facts about this daemon that "collctl doctor" checks. */
#pragma once

#include "daemon/status/status.h"

/* Replies with the daemon's rlimits and devices, its unlisted callers, how its files have changed, and the
 * resource use of the users that the client may see. */
void answer_health(struct status *status, struct client *client, const Pb__Request *request);
