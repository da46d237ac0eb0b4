/* colld_shrink: forms a new group from the survivors of a failed one. */
#include "client/lib/join.h"
#include "client/lib/mailbox.h"
#include "client/lib/op/failure.h"
#include "client/lib/op/progress.h"

static colld_status shrink(struct colld_group *broken, colld_group **survivors)
{
    if (broken->shrunk)
        return fail(COLLD_ERR_ARGUMENT, "group \"%s\" has been shrunk already", broken->shm.header.name);
    CLEANUP(group_free) struct colld_group *group = group_new(broken->timeout);
    if (!group)
        return fail_for_memory();
    group->connection = connection_find(broken->connection->serial);
    progress_drain(broken);
    if (!broken->failure)
        failure_abandon(broken, "this rank has called colld_shrink");

    Pb__MemberRef ref = group_member_ref(broken);
    Pb__Shrink message = PB__SHRINK__INIT;
    message.parent = &ref;
    message.timeout_ms = join_timeout_ms(broken->timeout);
    message.completed = broken->retired;
    Pb__Request request = REQUEST_OF(SHRINK, .shrink = &message);

    const int64_t longest =
        message.timeout_ms * MILLISECOND + SHRINK_PEER_TIMEOUTS * broken->shm.header.peer_timeout;
    CLEANUP(answer) struct answer answer = ANSWER_NONE;
    const colld_status status = join_send_request(group, &request, longest, &answer);
    if (status == COLLD_OK) {
        broken->shrunk = TAKE(answer.reply);
        *survivors = TAKE(group);
    }
    return status;
}

colld_status colld_shrink(colld_group *broken, colld_group **survivors)
{
    if (!survivors)
        return fail(COLLD_ERR_ARGUMENT, "a shrink needs somewhere to put the group, not NULL");
    colld_status status = group_check(broken);
    if (status != COLLD_OK)
        return status;

    mailbox_close(broken->mailbox, "this rank has called colld_shrink");
    status = group_lock_exclusive(broken);
    if (status != COLLD_OK)
        return status;

    status = shrink(broken, survivors);
    group_unlock(broken);
    return status;
}

static int copy_ranks(const uint32_t *lost, size_t count, int *ranks, int capacity)
{
    for (int i = 0; i < MIN((int)count, capacity); i++)
        ranks[i] = (int)lost[i];
    return (int)count;
}

static int ask_for_lost(const struct colld_group *group, int *ranks, int capacity)
{
    Pb__MemberRef ref = group_member_ref(group);
    Pb__Request request = REQUEST_OF(LOST, .lost = &ref);

    CLEANUP(answer) struct answer answer = ANSWER_NONE;
    if (connection_request(group->connection, &request, -1, clock_now() + ANSWER_TIMEOUT, &answer) !=
            COLLD_OK ||
        answer.reply->kind_case != PB__REPLY__KIND_LOST)
        return -1;
    return copy_ranks(answer.reply->lost->ranks, answer.reply->lost->n_ranks, ranks, capacity);
}

int colld_lost_ranks(colld_group *group, int *ranks, int capacity)
{
    if (capacity < 0 || (capacity && !ranks)) {
        fail(COLLD_ERR_ARGUMENT, "there is no room for %d lost ranks at %p", capacity, (void *)ranks);
        return -1;
    }
    if (group_lock(group) != COLLD_OK)
        return -1;

    const Pb__Joined *joined = group->shrunk ? group->shrunk->joined : NULL;
    const int count = joined ? copy_ranks(joined->lost, joined->n_lost, ranks, capacity)
                             : ask_for_lost(group, ranks, capacity);
    group_unlock(group);
    return count;
}

uint64_t colld_completed(colld_group *group)
{
    if (group_lock(group) != COLLD_OK)
        return 0;
    progress_drain(group);
    const uint64_t completed = group->retired;
    group_unlock(group);
    return completed;
}

uint64_t colld_completed_by_all(colld_group *broken)
{
    if (group_lock_exclusive(broken) != COLLD_OK)
        return 0;
    const uint64_t completed = broken->shrunk ? broken->shrunk->joined->completed : 0;
    group_unlock(broken);
    return completed;
}
