/* Fails a rank's calls when the group fails, the daemon is lost, or the rank gives up. The caller holds
 * the group's lock. */
#pragma once

#include "client/lib/op/group.h"

/* Fails the unfinished calls, and all later ones, with the status and cause that the daemon has published
 * in the shared segment. */
void failure_accept(struct colld_group *group);

/* Fails the group for the loss of its daemon. `how` follows the daemon's name in the error message. */
void failure_lose_daemon(struct colld_group *group, const char *how);

/* Fails the group if it has been aborted or the daemon has exited. The check of the daemon is
 * rate-limited, so this is cheap. */
void failure_check(struct colld_group *group);

/* Fails the group once this rank has waited for peer_timeout with no heartbeat from the daemon. `waited`
 * is the time spent waiting since the last check. */
void failure_check_heartbeat(struct colld_group *group, int64_t waited);

/* Fails the group and tells the daemon. `what` follows this rank's name in the error message. */
PRINTF(3) void failure_give_up(struct colld_group *group, colld_status status, const char *what, ...);

/* The same for a send or receive that is on no channel yet, so that the daemon has no late rank to find. */
PRINTF(3)
void failure_give_up_on_message(struct colld_group *group, colld_status status, const char *what, ...);

/* Finishes the calls that need no waiting, fails the rest, and takes their buffers back from the daemon.
 * The caller must then tell the daemon. */
void failure_abandon(struct colld_group *group, const char *cause);
