/* Portraits of the groups that have lately ended on this node. */
#include "daemon/diagnosis/archive.h"

#include <utlist.h>

#define KEPT_FOR (600 * SECOND)
#define CALLS_PER_RANK 32
#define CALLS_PER_GROUP 4096
#define ALBUM_GROUPS_MAX 256
#define ALBUM_BYTES_MAX (2 * MIB)

static void drop(struct album *album, struct portrait *portrait)
{
    DL_DELETE(album->portraits, portrait);
    album->count--;
    album->bytes -= portrait->bytes;
    portrait_free(portrait);
}

static void drop_until(struct archive *archive, int64_t time)
{
    struct album *album, *next;
    DL_FOREACH_SAFE(archive->albums, album, next) {
        while (album->portraits && album->portraits->taken < time)
            drop(album, album->portraits);
        if (!album->portraits) {
            DL_DELETE(archive->albums, album);
            free(album);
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

static struct album *album_for(struct archive *archive, uint32_t uid)
{
    struct album *album;
    DL_SEARCH_SCALAR(archive->albums, album, uid, uid);
    if (!album && (album = calloc(1, sizeof(*album)))) {
        album->uid = uid;
        DL_APPEND(archive->albums, album);
    }
    return album;
}

/* Orderly endings go first, so that a job which makes many groups does not push out one that failed. */
static void make_room(struct album *album, size_t bytes)
{
    while (album->portraits && (album->count >= ALBUM_GROUPS_MAX || album->bytes + bytes > ALBUM_BYTES_MAX)) {
        struct portrait *orderly;
        DL_SEARCH_SCALAR(album->portraits, orderly, view.orderly, true);
        drop(album, orderly ?: album->portraits);
    }
}

void archive_add(struct archive *archive, const struct group *group)
{
    archive_expire(archive);
    struct portrait *portrait = portrait_of_group(group, CALLS_PER_RANK, CALLS_PER_GROUP);
    struct album *album = portrait ? album_for(archive, portrait->view.uid) : NULL;
    if (!album)
        return portrait_free(portrait);

    portrait->view.ended = true;
    make_room(album, portrait->bytes);
    DL_APPEND(album->portraits, portrait);
    album->count++;
    album->bytes += portrait->bytes;
}
