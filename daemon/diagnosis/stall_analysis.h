/* Decides whether a group is stuck, and which ranks it is waiting for. */
#pragma once

#include "daemon/diagnosis/findings.h"

/* Fills in the finding's state, call, awaited ranks and summary. The caller frees the summary. On entry,
 * `awaited` must have room for all the ranks, and `troubled` must be set if a node knows of a failure.
 * `parent` is the group that is being shrunk, or NULL. Returns 0 or -ENOMEM. */
int analyze_finding(Pb__Finding *finding, const Pb__Finding *parent, const struct evidence *evidence);
