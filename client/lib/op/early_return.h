/* Calls that return before the other ranks have made them; see colld_set_early_return. Such a call is
 * detached: its request stays on the unfinished list with no caller waiting for it. The caller holds the
 * group's lock. */
#pragma once

#include "client/lib/op/group.h"

/* Waits until the cell for the input of the blocking call in `group->spare` is free. A detached call may
 * still be using it. */
void early_return_make_room(struct colld_group *group);
