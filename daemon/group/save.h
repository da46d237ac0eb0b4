/* Saves a group in systemd's fd store: its shared segment, its members' descriptors, and a record of its
 * state. The record is updated at each change, because the daemon may crash at any time.
 *
 * Without a service manager these functions do nothing. If one fails, the group and its clients are
 * removed from the store and will not survive a restart. */
#pragma once

#include "daemon/group/group.h"

/* Saves a new group. Call it before any member is told that it has joined. */
void group_save(struct group *group);

/* Replaces the whole record. `paused` means that every node has stopped between the same two calls. */
void group_save_again(struct group *group, bool paused);

/* Appends the group's current Failure to the record. */
void group_save_failure(struct group *group);

/* Records that the member has gone, and removes its watch descriptor from the store. */
void group_save_departure(const struct member *member);

/* Saves the daemon's end of the member's watch descriptor. Borrows `fd`. */
void group_save_watch(const struct member *member, int fd);
