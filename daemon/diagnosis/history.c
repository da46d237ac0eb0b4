/* Snapshots of the groups that ended recently on this node. */
#include "daemon/diagnosis/history.h"

#include <utlist.h>

#define KEPT_FOR (600 * SECOND)
#define CALLS_PER_RANK 32
#define CALLS_PER_GROUP 4096
#define USER_HISTORY_GROUPS_MAX 256
#define USER_HISTORY_BYTES_MAX (2 * MIB)

static void drop(struct user_history *user_history, struct snapshot *snapshot)
{
    DL_DELETE(user_history->snapshots, snapshot);
    user_history->count--;
    user_history->bytes -= snapshot->bytes;
    snapshot_free(snapshot);
}

static void drop_until(struct history *history, int64_t time)
{
    struct user_history *user_history, *next;
    DL_FOREACH_SAFE(history->user_histories, user_history, next) {
        while (user_history->snapshots && user_history->snapshots->taken < time)
            drop(user_history, user_history->snapshots);
        if (!user_history->snapshots) {
            DL_DELETE(history->user_histories, user_history);
            free(user_history);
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
    struct user_history *user_history;
    DL_SEARCH_SCALAR(history->user_histories, user_history, uid, uid);
    if (!user_history && (user_history = calloc(1, sizeof(*user_history)))) {
        user_history->uid = uid;
        DL_APPEND(history->user_histories, user_history);
    }
    return user_history;
}

/* Evicts groups that ended normally first, so that a job with many groups does not push out a failed one. */
static void make_room(struct user_history *user_history, size_t bytes)
{
    while (user_history->snapshots && (user_history->count >= USER_HISTORY_GROUPS_MAX ||
                                       user_history->bytes + bytes > USER_HISTORY_BYTES_MAX)) {
        struct snapshot *orderly;
        DL_SEARCH_SCALAR(user_history->snapshots, orderly, view.orderly, true);
        drop(user_history, orderly ?: user_history->snapshots);
    }
}

void history_add(struct history *history, const struct group *group)
{
    history_expire(history);
    struct snapshot *snapshot = snapshot_of_group(group, CALLS_PER_RANK, CALLS_PER_GROUP);
    struct user_history *user_history = snapshot ? user_history_for(history, snapshot->view.uid) : NULL;
    if (!user_history)
        return snapshot_free(snapshot);

    snapshot->view.ended = true;
    make_room(user_history, snapshot->bytes);
    DL_APPEND(user_history->snapshots, snapshot);
    user_history->count++;
    user_history->bytes += snapshot->bytes;
}
