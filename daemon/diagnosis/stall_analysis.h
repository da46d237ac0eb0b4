/* Whether a group is stuck, and on whom. */
#pragma once

#include "daemon/diagnosis/findings.h"

/* Fills in the state, the call, the awaited ranks and the summary, which the caller frees. The finding
 * comes with room to await all its ranks, and as troubled if a node knows of a failure. `parent` is the group
 * that it waits to shrink, or NULL. Returns 0 or -ENOMEM. */
int judge(Pb__Finding *finding, const Pb__Finding *parent, const struct evidence *evidence);
