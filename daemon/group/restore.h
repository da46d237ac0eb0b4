/* Takes a group over from the last daemon. */
#pragma once

#include "daemon/group/group.h"

/* Takes the fd bundle. The clients must have been inherited. */
void group_inherit(struct groups *groups, const struct clients *clients, struct fd_bundle *inherited);
