/* Moves a rank's calls from posted to finished, oldest first, and never waits for other ranks. The
 * caller holds the group's lock. */
#pragma once

#include "client/lib/op/group.h"

/* Wakes the members or the daemon if the latest post was the last that they were waiting for. Call it once
 * after each post. `waits` says that the member goes on to wait for the call. */
void progress_announce(struct colld_group *group, const struct path *path, bool waits);

/* Takes one step on the oldest unfinished call. Returns true if it made progress. */
bool progress_step(struct colld_group *group);

/* Takes every step that needs no waiting. */
void progress_drain(struct colld_group *group);
