/* Portraits of the groups that have lately ended on this node. */
#include "daemon/diagnosis/archive.h"

#include <utlist.h>

#define KEPT_FOR (600 * SECOND)
#define CALLS_PER_RANK 32
#define CALLS_PER_GROUP 4096
#define SHELF_GROUPS_MAX 256
#define SHELF_BYTES_MAX (2 * MIB)

static void drop(struct shelf *shelf, struct portrait *portrait)
{
    DL_DELETE(shelf->portraits, portrait);
    shelf->count--;
    shelf->bytes -= portrait->bytes;
    portrait_free(portrait);
}

static void drop_until(struct archive *archive, int64_t time)
{
    struct shelf *shelf, *next;
    DL_FOREACH_SAFE(archive->shelves, shelf, next) {
        while (shelf->portraits && shelf->portraits->taken < time)
            drop(shelf, shelf->portraits);
        if (!shelf->portraits) {
            DL_DELETE(archive->shelves, shelf);
            free(shelf);
        }
    }
}

void archive_expire(struct archive *archive)
{
    drop_until(archive, clock_now() - KEPT_FOR);
}

void archive_clear(struct archive *archive)
{
    drop_until(archive, NEVER);
}

static struct shelf *shelf_for(struct archive *archive, uint32_t uid)
{
    struct shelf *shelf;
    DL_SEARCH_SCALAR(archive->shelves, shelf, uid, uid);
    if (!shelf && (shelf = calloc(1, sizeof(*shelf)))) {
        shelf->uid = uid;
        DL_APPEND(archive->shelves, shelf);
    }
    return shelf;
}

/* Orderly endings go first, so that a job which makes many groups does not push out one that failed. */
static void make_room(struct shelf *shelf, size_t bytes)
{
    while (shelf->portraits && (shelf->count >= SHELF_GROUPS_MAX || shelf->bytes + bytes > SHELF_BYTES_MAX)) {
        struct portrait *orderly;
        DL_SEARCH_SCALAR(shelf->portraits, orderly, view.orderly, true);
        drop(shelf, orderly ?: shelf->portraits);
    }
}

void archive_add(struct archive *archive, const struct group *group)
{
    archive_expire(archive);
    struct portrait *portrait = portrait_of_group(group, CALLS_PER_RANK, CALLS_PER_GROUP);
    struct shelf *shelf = portrait ? shelf_for(archive, portrait->view.uid) : NULL;
    if (!shelf)
        return portrait_free(portrait);

    portrait->view.ended = true;
    make_room(shelf, portrait->bytes);
    DL_APPEND(shelf->portraits, portrait);
    shelf->count++;
    shelf->bytes += portrait->bytes;
}
