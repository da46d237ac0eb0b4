/* A group handle's lifetime, lock and settings. */
#include "client/lib/op/group.h"

#include <utlist.h>

#include "client/lib/op/failure.h"
#include "proto/base/limit.h"

struct colld_group *group_new(int64_t timeout)
{
    struct colld_group *group = malloc(sizeof(*group));
    if (group)
        *group = (struct colld_group){
            .lock = PTHREAD_MUTEX_INITIALIZER,
            .unblocked = PTHREAD_COND_INITIALIZER,
            .timeout = timeout,
            .descriptor = -1,
            .references = 1,
        };
    return group;
}

void group_free(struct colld_group *group)
{
    if (!group)
        return;
    struct colld_request *request = group->unreported, *next;
    if (request) {
        free(request->error);
        LL_PREPEND(group->spare, request);
    }
    LL_FOREACH_SAFE(group->spare, request, next) {
        memory_forget(&request->hold);
        free(request->table);
        free(request);
    }
    message_free(group->shrunk);
    member_work_close(&group->work);
    peer_regions_close(&group->peer_regions, &group->shm);
    shm_detach(&group->shm);
    if (group->connection)
        connection_put(group->connection);
    free(group);
}

colld_status group_check(const struct colld_group *group)
{
    if (!group)
        return fail(COLLD_ERR_ARGUMENT, "the group is NULL");
    if (group->connection->inherited)
        return fail(COLLD_ERR_ARGUMENT, "group \"%s\" belongs to the process that this one was forked from",
                    group->shm.header.name);
    return COLLD_OK;
}

colld_status group_lock(struct colld_group *group)
{
    const colld_status status = group_check(group);
    if (status == COLLD_OK)
        pthread_mutex_lock(&group->lock);
    return status;
}

void group_await_unblocked(struct colld_group *group)
{
    while (group->blocked)
        pthread_cond_wait(&group->unblocked, &group->lock);
}

colld_status group_lock_exclusive(struct colld_group *group)
{
    const colld_status status = group_lock(group);
    if (status == COLLD_OK)
        group_await_unblocked(group);
    return status;
}

void group_unlock(struct colld_group *group)
{
    pthread_mutex_unlock(&group->lock);
}

void group_unlock_and_put(struct colld_group *group)
{
    const bool last = --group->references == 0;
    group_unlock(group);
    if (last)
        group_free(group);
}

Pb__MemberRef group_member_ref(const struct colld_group *group)
{
    Pb__MemberRef ref = PB__MEMBER_REF__INIT;
    ref.handle = group->handle;
    ref.member = group->work.member;
    return ref;
}

void group_send_leave(const struct colld_group *group)
{
    Pb__MemberRef leave = group_member_ref(group);
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_LEAVE;
    request.leave = &leave;
    connection_notify(group->connection, &request);
}

void group_leave(struct colld_group *group, bool notifies)
{
    if (group_lock_exclusive(group) != COLLD_OK)
        return;

    failure_abandon(group, "this rank left the group before the call finished");
    store_release(&shm_member_area(&group->shm, group->work.member)->has_left, true);
    if (notifies)
        group_send_leave(group);
    close_cleanup(&group->descriptor);
    group->descriptor = -1;
    group_unlock_and_put(group);
}

int colld_rank(const colld_group *group)
{
    return group ? (int)group->rank : -1;
}

int colld_size(const colld_group *group)
{
    return group ? (int)group->shm.header.size : -1;
}

colld_status colld_set_timeout(colld_group *group, int milliseconds)
{
    if (milliseconds == 0 || milliseconds < -1)
        return fail(COLLD_ERR_ARGUMENT, "a timeout must be positive, or -1 for none, not %d", milliseconds);
    const colld_status status = group_check(group);
    if (status == COLLD_OK)
        group->timeout = milliseconds < 0 ? NEVER : milliseconds * MILLISECOND;
    return status;
}

static colld_status ask_for_descriptor(struct colld_group *group)
{
    Pb__MemberRef ref = group_member_ref(group);
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_WATCH;
    request.watch = &ref;

    CLEANUP(answer) struct answer answer = ANSWER_NONE;
    const colld_status status =
        connection_request(group->connection, &request, -1, clock_now() + ANSWER_TIMEOUT, &answer);
    if (status != COLLD_OK)
        return status;
    group->descriptor = take_fd(&answer.fd);
    if (group->descriptor < 0)
        return fail(COLLD_ERR_SYSTEM, "this process has too many open files: %s",
                    limit_describe(RLIMIT_NOFILE));
    return COLLD_OK;
}

colld_status colld_descriptor(colld_group *group, int *fd)
{
    if (!fd)
        return fail(COLLD_ERR_ARGUMENT, "colld_descriptor needs somewhere to put the descriptor, not NULL");
    colld_status status = group_lock_exclusive(group);
    if (status != COLLD_OK)
        return status;

    if (group->descriptor < 0)
        status = ask_for_descriptor(group);
    if (status == COLLD_OK)
        *fd = group->descriptor;
    group_unlock(group);
    return status;
}
