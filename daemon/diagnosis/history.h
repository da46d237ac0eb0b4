/* Snapshots of the groups that ended recently on this node. Old ones expire on the next use, so no timer
 * is needed. */
#pragma once

#include "daemon/diagnosis/record_snapshot.h"

/* The snapshots of one user. */
struct user_history {
    struct user_history *prev, *next;
    uint32_t uid;
    struct snapshot *snapshots; /* oldest first; never empty */
    size_t count, bytes;
};

/* Zero-initialize it. */
struct history {
    struct user_history *users;
};

/* Saves a snapshot of a group that is ending, evicting older ones if the user is at the limit. Saves
 * nothing if out of memory. */
void history_add(struct history *history, const struct group *group);

/* The same for the first few communicators of an MPI job whose processes have ended. */
void history_add_records(struct history *history, const struct mpi_job *job);

/* Frees the snapshots that are older than ten minutes. */
void history_expire(struct history *history);

/* Frees all snapshots. */
void history_clear(struct history *history);
