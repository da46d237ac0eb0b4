/* colld_split: allgathers colors and keys, joins the child groups, and then agrees on the result. */
#include <inttypes.h>
#include <stdio.h>

#include "client/lib/join.h"
#include "client/lib/op/submit.h"
#include "proto/base/utf8.h"

struct color_key {
    int32_t color, key;
};

/* A child's name starts with its parent's, for readability. The color, generation and call number make it
 * unique. */
static void name_child(const struct colld_group *parent, uint64_t call, int color,
                       char name[GROUP_NAME_BYTES])
{
    const char *stem = parent->shm.header.name;
    snprintf(name, GROUP_NAME_BYTES, "%.*s/%d@%" PRIx64 ".%" PRIu64, utf8_prefix(stem, GROUP_NAME_BYTES - 64),
             stem, color, parent->shm.header.generation, call);
}

static colld_status join_child(const struct colld_group *parent, const struct color_key *color_keys,
                               uint64_t call, colld_group **child)
{
    const struct color_key own = color_keys[parent->rank];
    uint32_t first = 0;
    int rank = 0, size = 0;

    for (uint32_t other = 0; other < parent->shm.header.size; other++) {
        if (color_keys[other].color != own.color)
            continue;
        rank += color_keys[other].key < own.key || (color_keys[other].key == own.key && other < parent->rank);
        if (size++ == 0 || color_keys[other].key < color_keys[first].key)
            first = other;
    }

    char name[GROUP_NAME_BYTES];
    name_child(parent, call, own.color, name);
    return group_join(name, rank, size, 0, &(struct parent){parent, first, true}, child);
}

/* Makes all ranks succeed, or all fail with the error of the lowest rank that failed. No rank returns
 * before this, so none can leave the parent while another is still joining. */
static colld_status agree_on_status(colld_group *parent, colld_status own)
{
    struct {
        int32_t status;
        char error[ERROR_BYTES];
    } failure = {.status = (int32_t)own};
    snprintf(failure.error, sizeof(failure.error), "%s", own == COLLD_OK ? "" : colld_last_error());

    int32_t first = own == COLLD_OK ? INT32_MAX : colld_rank(parent);
    colld_status status = colld_allreduce(parent, &first, &first, 1, COLLD_INT32, COLLD_MIN, NULL);
    if (status != COLLD_OK || first == INT32_MAX)
        return status;

    status = colld_bcast(parent, &failure, sizeof(failure), COLLD_BYTE, first, NULL);
    if (status != COLLD_OK)
        return status;
    return fail((colld_status)failure.status, "cannot split group \"%s\": on its rank %d, %s",
                parent->shm.header.name, first, failure.error);
}

colld_status colld_split(colld_group *parent, int color, int key, colld_group **group)
{
    colld_status status = group_check(parent);
    if (status != COLLD_OK)
        return status;

    /* If calloc fails, the NULL output makes the allgather fail on every rank. */
    CLEANUP(free) struct color_key *color_keys = calloc(parent->shm.header.size, sizeof(*color_keys));
    const struct color_key own = {group ? color : -1, key};
    status = submit(
        parent,
        &(struct user_args){COLLECTIVE_ALLGATHER, TYPE_INT32, OP_OF_SPLIT, .buffers = {&own, color_keys}, 2},
        NULL, NULL);
    if (status != COLLD_OK)
        return status;

    /* Before the allgather, the ranks may have posted different numbers of the calls in a stream. */
    pthread_mutex_lock(&parent->lock);
    const uint64_t call = parent->posted;
    group_unlock(parent);

    colld_group *child = NULL;
    if (!group)
        status = fail(COLLD_ERR_ARGUMENT, "a split needs somewhere to put the group, not NULL");
    else if (color >= 0 && color_keys)
        status = join_child(parent, color_keys, call, &child);

    status = agree_on_status(parent, status);
    if (status == COLLD_OK && group)
        *group = child;
    else
        colld_leave(child);
    return status;
}
