/* Saves a group in systemd's fd store: its shared segment, its members' descriptors, and a record of its
 * state. The record is updated at each change, because the daemon may crash at any time.
 *
 * Without a service manager these functions do nothing. If one fails, the group and its clients are
 * removed from the store and will not survive a restart. */
#pragma once

#include "daemon/group/group.h"
#include "saved.pb-c.h"

/* Creates the memfd that holds a new group's redo log and its record, if the group can be saved. Otherwise
 * leaves `record_fd` at -1. */
void group_open_record(struct group *group);

/* Returns the record in such a memfd, which the caller frees, or NULL. */
Pb__SavedGroup *group_read_record(int fd);

/* Saves a new group. Call it before any member is told that it has joined. */
void group_save(struct group *group);

/* Records that all the group's neighbours have had it. Call it before answering any join. */
void group_save_readiness(struct group *group);

/* Records that no node needs another any more. */
void group_save_end(struct group *group);

/* Records the member's `join_id` again. */
void group_save_join(const struct member *member);

/* Records the group's successor. */
void group_save_successor(struct group *group);

/* Appends the group's current Failure to the record. */
void group_save_failure(struct group *group);

/* Records that the member has gone, and removes its watch descriptor from the store. */
void group_save_departure(const struct member *member);

/* Saves the daemon's end of the member's watch descriptor. Borrows `fd`. */
void group_save_watch(const struct member *member, int fd);
