/* Restores a group that the previous daemon saved; see save.h. */
#pragma once

#include "daemon/group/group.h"

/* Restores one group, or logs why it cannot. Takes `inherited`. The clients must have been
 * restored first. */
void group_inherit(struct groups *groups, const struct clients *clients, struct fd_bundle *inherited);

/* Resumes all groups, once they have been restored. Those whose ranks wait come first. */
void groups_resume_inherited(struct groups *groups);
