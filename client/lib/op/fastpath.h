/* The fast path, for small blocking calls that the other ranks post at about the same time. It takes the
 * same steps in the shared segment as progress.c, but tracks no request. The caller holds the group's
 * lock. */
#pragma once

#include "client/lib/op/placement.h"

/* Tries to finish the blocking call that was just posted. Its path must be `fast`, and all earlier
 * calls retired. Returns true if it retired the call. Otherwise the normal path must run it from the
 * start. */
bool fastpath_finish(struct colld_group *group, const struct coll_args *args);
