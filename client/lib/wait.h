/* Waiting for calls: spin briefly, then yield, then sleep. */
#pragma once

#include "client/lib/group.h"

/* Returns when every posted call has finished or failed. The caller holds the group's lock throughout. */
void wait_for_all(struct colld_group *group);
