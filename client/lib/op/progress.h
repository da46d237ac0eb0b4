/* Moves a rank's calls from posted to finished, oldest first, and never waits for other ranks. The
 * caller holds the group's lock. */
#pragma once

#include "client/lib/op/group.h"

/* Wakes the members or the daemon if this post was the last that they were waiting for. Call it after a
 * post, unless the member will itself wait for the others' posts. */
void progress_announce(struct colld_group *group, uint64_t number);

/* Takes one step on the oldest unfinished call. Returns true if it made progress. */
bool progress_step(struct colld_group *group);

/* Takes every step that needs no waiting. */
void progress_drain(struct colld_group *group);
