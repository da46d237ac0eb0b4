/* Takes a group over from the last daemon. */
#pragma once

#include "daemon/group/group.h"

/* Takes the shelf. The clients must have been inherited. */
void group_inherit(struct groups *groups, const struct clients *clients, struct shelf *inherited);
