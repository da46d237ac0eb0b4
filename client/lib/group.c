/* Joining and leaving. */
#include "client/lib/group.h"

#include <errno.h>
#include <utlist.h>

#include "client/lib/launcher.h"
#include "client/lib/progress.h"
#include "proto/base/quantity.h"

#define JOIN_TIMEOUT (60 * SECOND)
/* The daemon times a join out itself, and says who was missing. This is for a daemon that does not. */
#define JOIN_GRACE (5 * SECOND)

static void group_free(struct colld_group *group)
{
    struct colld_request *request, *next;
    LL_FOREACH_SAFE(group->spare, request, next)
        free(request);
    local_call_close(&group->part.call);
    board_close(&group->board);
    if (group->connection)
        connection_put(group->connection);
    free(group);
}
DEFINE_CLEANUP(struct colld_group *, group_free)

colld_status group_enter(struct colld_group *group)
{
    if (!group)
        return fail(COLLD_ERR_ARGUMENT, "the group is NULL");
    if (group->connection->inherited)
        return fail(COLLD_ERR_ARGUMENT, "group \"%s\" belongs to the process that this one was forked from",
                    group->board.facts.name);
    pthread_mutex_lock(&group->lock);
    return COLLD_OK;
}

void group_exit(struct colld_group *group)
{
    pthread_mutex_unlock(&group->lock);
}

void group_release(struct colld_group *group)
{
    const bool last = --group->references == 0;
    group_exit(group);
    if (last)
        group_free(group);
}

static void tell_leaving(const struct colld_group *group)
{
    Pb__Seat leave = PB__SEAT__INIT;
    leave.handle = group->handle;
    leave.member = group->part.member;
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_LEAVE;
    request.leave = &leave;
    connection_tell(group->connection, &request);
}

static colld_status check_join(const char *name, int rank, int size)
{
    if (!name || !*name)
        return fail(COLLD_ERR_ARGUMENT, "a group needs a name");
    if (strlen(name) >= GROUP_NAME_BYTES)
        return fail(COLLD_ERR_LIMIT, "a group's name may have at most %d bytes", GROUP_NAME_BYTES - 1);
    if (size < 1)
        return fail(COLLD_ERR_ARGUMENT, "group \"%s\" cannot have size %d", name, size);
    if (size > GROUP_SIZE_MAX)
        return fail(COLLD_ERR_LIMIT, "group \"%s\" cannot have size %d: the limit is %d", name, size,
                    GROUP_SIZE_MAX);
    if (rank < 0 || rank >= size)
        return fail(COLLD_ERR_ARGUMENT, "there is no rank %d in group \"%s\" of size %d", rank, name, size);
    return COLLD_OK;
}

static colld_status read_timeout(int64_t *timeout)
{
    const char *text = getenv("COLLD_TIMEOUT");
    *timeout = NEVER;
    if (text && *text && (parse_duration(text, timeout) < 0 || *timeout == 0))
        return fail(COLLD_ERR_ARGUMENT, "COLLD_TIMEOUT is \"%s\", not a time such as 30s or 500ms", text);
    return COLLD_OK;
}

static int take_seat(struct colld_group *group, const Pb__Joined *joined, int board_fd)
{
    int r = board_fd < 0 ? -EMFILE : board_open(&group->board, board_fd);
    if (r == 0)
        r = local_call_open(&group->part.call, &group->board);
    group->handle = joined->handle;
    group->part.member = joined->member;
    if (r < 0)
        tell_leaving(group);
    return r;
}

static colld_status ask_to_join(struct colld_group *group, const char *name, int size)
{
    const int64_t timeout = group->timeout == NEVER ? JOIN_TIMEOUT : group->timeout;
    const int64_t deadline = clock_now() + timeout + JOIN_GRACE;
    colld_status status = connection_get(deadline, &group->connection);
    if (status != COLLD_OK)
        return status;

    Pb__Join join = PB__JOIN__INIT;
    join.name = (char *)name;
    join.rank = group->rank;
    join.size = (uint32_t)size;
    join.timeout_ms = (uint32_t)MIN(howmany(timeout, MILLISECOND), UINT32_MAX);
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_JOIN;
    request.join = &join;
    CLEANUP(answer) struct answer answer = ANSWER_NONE;
    status = connection_ask(group->connection, &request, -1, deadline, &answer);
    if (status != COLLD_OK)
        return status;

    const bool joined = answer.reply->kind_case == PB__REPLY__KIND_JOINED;
    const int r = joined ? take_seat(group, answer.reply->joined, answer.fd) : -EPROTO;
    if (r < 0)
        return fail(COLLD_ERR_SYSTEM, "cannot map the board of group \"%s\": %s", name, strerror(-r));
    return COLLD_OK;
}

colld_status colld_join(const char *name, int rank, int size, colld_group **group)
{
    if (!group)
        return fail(COLLD_ERR_ARGUMENT, "a join needs somewhere to put the group, not NULL");
    colld_status status = check_join(name, rank, size);
    if (status != COLLD_OK)
        return status;

    CLEANUP(group_free) struct colld_group *joined = malloc(sizeof(*joined));
    if (!joined)
        return fail(COLLD_ERR_SYSTEM, "out of memory");
    *joined =
        (struct colld_group){.rank = (uint32_t)rank, .lock = PTHREAD_MUTEX_INITIALIZER, .references = 1};

    status = read_timeout(&joined->timeout);
    if (status == COLLD_OK)
        status = ask_to_join(joined, name, size);
    if (status == COLLD_OK)
        *group = TAKE(joined);
    return status;
}

colld_status colld_join_env(colld_group **group)
{
    struct launch launch;
    const colld_status status = launch_read(&launch);
    return status == COLLD_OK ? colld_join(launch.name, launch.rank, launch.size, group) : status;
}

void colld_leave(colld_group *group)
{
    if (!group || group_enter(group) != COLLD_OK)
        return;

    progress_abandon(group);
    tell_leaving(group);
    group_release(group);
}

int colld_rank(const colld_group *group)
{
    return group ? (int)group->rank : -1;
}

int colld_size(const colld_group *group)
{
    return group ? (int)group->board.facts.size : -1;
}

colld_status colld_set_timeout(colld_group *group, int milliseconds)
{
    if (milliseconds == 0 || milliseconds < -1)
        return fail(COLLD_ERR_ARGUMENT, "a timeout must be positive, or -1 for none, not %d", milliseconds);
    const colld_status status = group_enter(group);
    if (status != COLLD_OK)
        return status;

    group->timeout = milliseconds < 0 ? NEVER : milliseconds * MILLISECOND;
    group_exit(group);
    return COLLD_OK;
}
