/* Whether a group is stuck, and on whom. */
#pragma once

#include "daemon/diagnosis/findings.h"

/* Sets the state of a merged finding, whom it waits for, and on success its summary, which the caller frees.
 * `finding->awaited` has room for all of its ranks. Returns 0 or -ENOMEM. */
int judge(Pb__Finding *finding, bool failed, bool shrinking, const struct evidence *evidence);
