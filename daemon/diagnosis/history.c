/* Snapshots of the groups that ended recently on this node. */
#include "daemon/diagnosis/history.h"

#include <utlist.h>

#define KEPT_FOR (600 * SECOND)
#define CALLS_PER_RANK 32
#define CALLS_PER_GROUP 4096
#define COMMS_PER_JOB 4
#define USER_HISTORY_GROUPS_MAX 256
#define USER_HISTORY_BYTES_MAX (2 * MIB)

static void drop(struct user_history *user, struct snapshot *snapshot)
{
    DL_DELETE(user->snapshots, snapshot);
    user->count--;
    user->bytes -= snapshot->bytes;
    snapshot_free(snapshot);
}

static void drop_until(struct history *history, int64_t time)
{
    struct user_history *user, *next;
    DL_FOREACH_SAFE(history->users, user, next) {
        while (user->snapshots && user->snapshots->taken < time)
            drop(user, user->snapshots);
        if (!user->snapshots) {
            DL_DELETE(history->users, user);
            free(user);
        }
    }
}

void history_expire(struct history *history)
{
    drop_until(history, clock_now() - KEPT_FOR);
}

void history_clear(struct history *history)
{
    drop_until(history, NEVER);
}

static struct user_history *user_history_for(struct history *history, uint32_t uid)
{
    struct user_history *user;
    DL_SEARCH_SCALAR(history->users, user, uid, uid);
    if (!user && (user = calloc(1, sizeof(*user)))) {
        user->uid = uid;
        DL_APPEND(history->users, user);
    }
    return user;
}

/* Evicts groups that ended normally first, so that a job with many groups does not push out a failed one. */
static void make_room(struct user_history *user, size_t bytes)
{
    while (user->snapshots &&
           (user->count >= USER_HISTORY_GROUPS_MAX || user->bytes + bytes > USER_HISTORY_BYTES_MAX)) {
        struct snapshot *orderly;
        DL_SEARCH_SCALAR(user->snapshots, orderly, view.orderly, true);
        drop(user, orderly ?: user->snapshots);
    }
}

static void add(struct history *history, struct snapshot *snapshot)
{
    history_expire(history);
    struct user_history *user = snapshot ? user_history_for(history, snapshot->view.uid) : NULL;
    if (!user)
        return snapshot_free(snapshot);

    snapshot->view.ended = true;
    make_room(user, snapshot->bytes);
    DL_APPEND(user->snapshots, snapshot);
    user->count++;
    user->bytes += snapshot->bytes;
}

void history_add(struct history *history, const struct group *group)
{
    add(history, snapshot_of_group(group, CALLS_PER_RANK, CALLS_PER_GROUP));
}

struct saving {
    struct history *history;
    size_t left;
};

/* In offload mode, most records have no calls. */
static bool save_comm(void *context, struct snapshot *snapshot)
{
    struct saving *saving = context;
    bool is_wanted = snapshot && snapshot->view.source == PB__SOURCE__WATCHED;

    for (size_t i = 0; snapshot && i < snapshot->view.n_ranks; i++)
        is_wanted |= snapshot->view.ranks[i]->posted > 0;
    if (!is_wanted) {
        snapshot_free(snapshot);
        return true;
    }
    snapshot->view.orderly = true;
    snprintf(snapshot->cause, sizeof(snapshot->cause), "its ranks have ended");
    add(saving->history, snapshot);
    return --saving->left;
}

void history_add_records(struct history *history, const struct mpi_job *job)
{
    snapshots_of_mpi_job(job, MIN(CALLS_PER_RANK, howmany(CALLS_PER_GROUP, job->record_count)), save_comm,
                         &(struct saving){history, COMMS_PER_JOB});
}
