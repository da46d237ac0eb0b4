/* A rank that times out seldom knows whom it was waiting for. So the news spreads before the break does, and
 * a node that has a late rank breaks the group in that name. If none does in a moment, all break it anyway.
 */
#pragma once

#include "daemon/group/group.h"

/* `what` follows the member's name in the cause. */
void call_timeout_begin(const struct member *member, const char *what);
void call_timeout_take(struct groups *groups, const Pb__CallTimeout *message);

/* Accepts NULL. */
void call_timeout_free(struct call_timeout *call_timeout);
