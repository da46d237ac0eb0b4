/* How a rank's calls fail from its own side: its daemon is lost, or it gives up. The caller holds the group's
 * lock. */
#pragma once

#include "client/lib/op/group.h"

/* Fails the unfinished calls, and all later ones, as the daemon has said on the shared segment. */
void failure_accept(struct colld_group *group);

/* Fails the group for the loss of its daemon. `how` follows the daemon's name in the cause. */
void failure_lose_daemon(struct colld_group *group, const char *how);

/* Fails the group if it has been aborted, or the daemon has gone. Cheap, since it only looks now and then. */
void failure_check(struct colld_group *group);
/* The same for a daemon that has frozen. It goes by the time that this rank has spent waiting. */
void failure_check_heartbeat(struct colld_group *group, int64_t waited);

/* Breaks the group. `what` follows this rank's name in the cause. */
PRINTF(3) void failure_give_up(struct colld_group *group, colld_status status, const char *what, ...);

/* Takes back the buffers of the calls that cannot finish at once. The daemon is to be told next. */
void failure_abandon(struct colld_group *group, const char *cause);
