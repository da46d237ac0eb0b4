/* A rank's channels in one group. */
#include "client/lib/channel.h"

#include <utlist.h>

#include "client/lib/join.h"
#include "client/lib/op/progress.h"
#include "client/lib/op/request.h"

/* A program may use any number of tags, so idle channels cannot all stay open. */
#define IDLE_ENDS_MAX 64

colld_status end_failure(const struct end *end)
{
    struct colld_group *group = end->group;
    if (!shm_has_failed(&group->shm, UINT64_MAX - 1) || group_lock(group) != COLLD_OK)
        return COLLD_OK;

    progress_drain(group);
    const colld_status failure = group->failure;
    group_unlock(group);
    return failure;
}

/* Only the holder of the mailbox's lock posts, so `posted` cannot change. */
bool end_is_awaited(const struct end *end)
{
    const struct colld_group *group = end->group;
    const struct group_shm *shm = &group->shm;
    return shm->header.nodes > 1 ? load_acquire(&shm->shared->awaited_call) > group->posted
                                 : shm_has_posted(shm, !group->work.member, group->posted + 1);
}

/* A channel that has not carried a message is about to. One that has failed would fail again if reopened. */
static bool may_close(const struct end *end)
{
    return end_failure(end) != COLLD_OK ||
           (end->group->posted && !end_is_awaited(end) && colld_completed(end->group) == end->group->posted);
}

static void close_surplus(struct ends *ends)
{
    for (struct end *end = ends->idle, *next; end && ends->idle_count > IDLE_ENDS_MAX; end = next) {
        next = end->next;
        if (may_close(end))
            ends_close(ends, end, true);
    }
}

void ends_set_busy(struct ends *ends, struct end *end)
{
    DL_DELETE(ends->idle, end);
    ends->idle_count--;
}

/* Other ends are closed first, so that the caller can still use this one. */
void ends_set_idle(struct ends *ends, struct end *end)
{
    close_surplus(ends);
    DL_APPEND(ends->idle, end);
    ends->idle_count++;
}

void ends_close(struct ends *ends, struct end *end, bool notifies)
{
    ends_set_busy(ends, end);
    HASH_DEL(ends->by_key, end);
    group_leave(end->group, notifies);
    free(end);
}

static colld_status open_channel(const struct ends *ends, struct channel_key key, struct colld_group **out)
{
    const struct colld_group *parent = ends->parent;
    CLEANUP(group_free) struct colld_group *group = group_new(parent->timeout);
    if (!group)
        return fail_for_memory();
    group->connection = connection_find(parent->connection->serial);
    group->label = (struct channel_label){ends->name, .tag = key.tag};
    group->label.ranks[key.receives] = parent->rank;
    group->label.ranks[!key.receives] = (uint32_t)key.peer;

    Pb__MemberRef ref = group_member_ref(parent);
    Pb__OpenChannel open = {PB_BASE(open_channel), .parent = &ref, .peer = (uint32_t)key.peer,
                            .tag = (uint32_t)key.tag, .receives = key.receives};
    Pb__Request request = REQUEST_OF(OPEN_CHANNEL, .open_channel = &open);
    CLEANUP(answer) struct answer answer = ANSWER_NONE;
    const colld_status status =
        join_send_request(group, &request, shm_channel_timeout(&parent->shm) + ANSWER_TIMEOUT, &answer);
    if (status == COLLD_OK)
        *out = TAKE(group);
    return status;
}

colld_status ends_get(struct ends *ends, struct channel_key key, struct end **out)
{
    HASH_FIND(hh, ends->by_key, &key, sizeof(key), *out);
    if (*out)
        return COLLD_OK;

    CLEANUP(free) struct end *end = calloc(1, sizeof(*end));
    if (!end)
        return fail_for_memory();
    end->key = key;
    HASH_ADD(hh, ends->by_key, key, sizeof(key), end);
    if (!end->hh.tbl)
        return fail_for_memory();

    const colld_status status = open_channel(ends, key, &end->group);
    if (status != COLLD_OK) {
        HASH_DEL(ends->by_key, end);
        return status;
    }
    ends_set_idle(ends, end);
    *out = TAKE(end);
    return COLLD_OK;
}

/* A channel that replaces a closed one can be opened only after this rank has closed the old one too. Until
 * then, the invitation stays new. */
colld_status ends_accept_invitations(struct ends *ends)
{
    const struct colld_group *parent = ends->parent;
    const uint64_t count = load_acquire(&shm_member_area(&parent->shm, parent->work.member)->invitations);
    if (count == ends->invitations)
        return COLLD_OK;

    Pb__MemberRef ref = group_member_ref(parent);
    Pb__Request request = REQUEST_OF(INVITATIONS, .invitations = &ref);
    CLEANUP(answer) struct answer answer = ANSWER_NONE;
    colld_status status =
        connection_request(parent->connection, &request, -1, clock_now() + ANSWER_TIMEOUT, &answer);
    if (status != COLLD_OK || answer.reply->kind_case != PB__REPLY__KIND_INVITATIONS)
        return status;

    bool are_all_open = true;
    const Pb__ChannelList *list = answer.reply->invitations;
    for (size_t i = 0; i < list->n_channels && status == COLLD_OK; i++) {
        struct end *end;
        status = ends_get(
            ends, (struct channel_key){(int)list->channels[i]->sender, (int)list->channels[i]->tag, true},
            &end);
        are_all_open &= status == COLLD_OK && !end->group->posted;
    }
    if (are_all_open)
        ends->invitations = count;
    return status;
}
