/* Takes a group over from the last daemon. */
#pragma once

#include "daemon/group/group.h"

/* Takes the shelf. The clients must have been inherited. */
void group_inherit(struct daemon *daemon, struct shelf *inherited);
