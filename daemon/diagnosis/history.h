/* Snapshots of the groups that have lately ended on this node. Old ones go when it is next used, so it needs
 * no timer. */
#pragma once

#include "daemon/diagnosis/snapshot.h"

/* One user's. */
struct user_history {
    struct user_history *prev, *next;
    uint32_t uid;
    struct snapshot *snapshots; /* oldest first, and never none */
    size_t count, bytes;
};

/* Starts as zeros. */
struct archive {
    struct user_history *user_histories;
};

/* A group that finds no memory is forgotten. */
void archive_add(struct archive *archive, const struct group *group);
void archive_expire(struct archive *archive);
void archive_clear(struct archive *archive);
