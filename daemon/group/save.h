/* What the service manager holds of a group: its shared segment, its members' descriptors, and a record that
 * is kept up to date, since the daemon may crash at any time. Without a service manager these do nothing. */
#pragma once

#include "daemon/group/group.h"

/* Before any member has been told that it has joined. */
void record_begin(struct group *group);
/* Writes the whole record again. `paused` says that every node has stopped between the same two calls. */
void record_rewrite(struct group *group, bool paused);

void record_failure(struct group *group);
void record_departure(const struct member *member);
/* Borrows `fd`. */
void record_watch(const struct member *member, int fd);
