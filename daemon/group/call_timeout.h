/* Finds the rank that caused a call to time out.
 *
 * A rank that times out seldom knows which rank it was waiting for. So a CallTimeout message first spreads
 * from neighbour to neighbour. A node that has a late rank fails the group and names that rank. If no node
 * does so shortly, every node fails the group without naming one. */
#pragma once

#include "daemon/group/group.h"

/* Starts the search for the member's first unfinished call. `what` follows the member's name in the cause. */
void call_timeout_begin(const struct member *member, const char *what);

/* Handles a neighbour's CallTimeout: looks for a late rank here, and forwards the message if there is
 * none. */
void call_timeout_take(struct groups *groups, const Pb__CallTimeout *message);

/* Stops the search and frees it. Accepts NULL. */
void call_timeout_free(struct call_timeout *timeout);
