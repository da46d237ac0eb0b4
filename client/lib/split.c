/* Groups from the ranks of another. */
#include <inttypes.h>
#include <stdio.h>

#include "client/lib/join.h"
#include "client/lib/op/post.h"
#include "proto/base/utf8.h"

struct wish {
    int32_t color, key;
};

/* A child's name starts like its parent's, for people, and ends with what tells it from every other. */
static void name_child(const struct colld_group *parent, uint64_t call, int color,
                       char name[GROUP_NAME_BYTES])
{
    const char *stem = parent->shm.facts.name;
    snprintf(name, GROUP_NAME_BYTES, "%.*s/%d@%" PRIx64 ".%" PRIu64, utf8_prefix(stem, GROUP_NAME_BYTES - 64),
             stem, color, parent->shm.facts.generation, call);
}

static colld_status join_child(const struct colld_group *parent, const struct wish *wishes, uint64_t call,
                               colld_group **child)
{
    const struct wish own = wishes[parent->rank];
    int rank = 0, size = 0;

    for (uint32_t other = 0; other < parent->shm.facts.size; other++) {
        if (wishes[other].color != own.color)
            continue;
        rank += wishes[other].key < own.key || (wishes[other].key == own.key && other < parent->rank);
        size++;
    }

    char name[GROUP_NAME_BYTES];
    name_child(parent, call, own.color, name);
    return group_join(name, rank, size, 0, parent, child);
}

/* All ranks succeed, or all fail with the sentence of the lowest one that did. Since nobody returns before
 * this, a parent that breaks while some rank still joins has truly failed. */
static colld_status settle(colld_group *parent, colld_status own)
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
                parent->shm.facts.name, first, failure.error);
}

colld_status colld_split(colld_group *parent, int color, int key, colld_group **group)
{
    colld_status status = group_enter(parent);
    if (status != COLLD_OK)
        return status;
    const uint64_t call = parent->posted + 1;
    group_exit(parent);

    /* If there is no memory for them, the allgather fails on every rank. */
    CLEANUP(free) struct wish *wishes = calloc(parent->shm.facts.size, sizeof(*wishes));
    const struct wish own = {group ? color : -1, key};
    status =
        post(parent,
             &(struct arguments){COLLECTIVE_ALLGATHER, TYPE_INT32, OP_OF_SPLIT, .buffers = {&own, wishes}, 2},
             NULL);
    if (status != COLLD_OK)
        return status;

    colld_group *child = NULL;
    if (!group)
        status = fail(COLLD_ERR_ARGUMENT, "a split needs somewhere to put the group, not NULL");
    else if (color >= 0 && wishes)
        status = join_child(parent, wishes, call, &child);

    status = settle(parent, status);
    if (status == COLLD_OK && group)
        *group = child;
    else
        colld_leave(child);
    return status;
}
