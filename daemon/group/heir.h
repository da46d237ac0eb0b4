/* Takes a group over from the last daemon. */
#pragma once

#include "daemon/group/group.h"

/* Takes `shelf`. The clients must have been inherited. */
void group_inherit(struct daemon *daemon, struct shelf *shelf);
