/* Waiting for calls: spin briefly, then yield, then sleep. */
#pragma once

#include "client/lib/op/group.h"

/* Returns when every call up to `call` has finished or failed. The caller holds the group's lock. Meanwhile
 * other threads may wait for their requests, but not post. */
void wait_for_calls(struct colld_group *group, uint64_t call);
