/* Moves a rank's calls from posted to finished, oldest first, and never waits for other ranks. The
 * caller holds the group's lock. */
#pragma once

#include "client/lib/op/group.h"

/* After a post that the member will not stay to watch: wakes whoever was waiting only for it. */
void progress_announce(struct colld_group *group, uint64_t number);

/* Whether a member that waits for this call looks at the others' posts, and announces them itself. */
bool progress_watches_posts(const struct colld_request *request);

/* Takes one step on the oldest unfinished call, and says whether there was one to take. */
bool progress_step(struct colld_group *group);

/* Takes every step that needs no waiting. */
void progress_drain(struct colld_group *group);
