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
    LL_FOREACH_SAFE(group->spare, request, next) {
        free(request->table);
        free(request);
    }
    member_part_close(&group->part);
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

static Pb__Seat seat_of(const struct colld_group *group)
{
    Pb__Seat seat = PB__SEAT__INIT;
    seat.handle = group->handle;
    seat.member = group->part.member;
    return seat;
}

static void tell_leaving(const struct colld_group *group)
{
    Pb__Seat leave = seat_of(group);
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

static colld_status take_seat(struct colld_group *group, const char *name, const struct answer *answer)
{
    const Pb__Joined *joined = answer->reply->joined;
    group->handle = joined->handle;
    group->part.member = joined->member;

    int r = answer->fd < 0 ? -EMFILE : board_open(&group->board, answer->fd);
    if (r == 0)
        r = local_call_open(&group->part.call, &group->board);
    const colld_status status =
        r < 0 ? fail(COLLD_ERR_SYSTEM, "cannot map the board of group \"%s\": %s", name, strerror(-r))
              : connection_doorbell(group->connection, joined->worker, clock_now() + JOIN_GRACE,
                                    &group->doorbell);
    if (status != COLLD_OK)
        tell_leaving(group);
    return status;
}

static colld_status ask_to_join(struct colld_group *group, const char *name, int size,
                                const struct colld_group *parent)
{
    const int64_t timeout = group->timeout == NEVER ? JOIN_TIMEOUT : group->timeout;
    const int64_t deadline = clock_now() + timeout + JOIN_GRACE;
    colld_status status = connection_get(deadline, &group->connection);
    if (status != COLLD_OK)
        return status;

    Pb__Seat parent_seat = parent ? seat_of(parent) : (Pb__Seat)PB__SEAT__INIT;
    Pb__Join join = PB__JOIN__INIT;
    join.parent = parent ? &parent_seat : NULL;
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

    if (answer.reply->kind_case != PB__REPLY__KIND_JOINED)
        return fail(COLLD_ERR_SYSTEM, "the daemon's answer to the join of group \"%s\" makes no sense", name);
    return take_seat(group, name, &answer);
}

colld_status group_join(const char *name, int rank, int size, const struct colld_group *parent,
                        struct colld_group **out)
{
    CLEANUP(group_free) struct colld_group *group = malloc(sizeof(*group));
    if (!group)
        return fail(COLLD_ERR_SYSTEM, "out of memory");
    *group = (struct colld_group){
        .rank = (uint32_t)rank,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .timeout = parent ? parent->timeout : NEVER,
        .descriptor = -1,
        .references = 1,
    };

    colld_status status = parent ? COLLD_OK : read_timeout(&group->timeout);
    if (status == COLLD_OK)
        status = ask_to_join(group, name, size, parent);
    if (status == COLLD_OK)
        *out = TAKE(group);
    return status;
}

colld_status colld_join(const char *name, int rank, int size, colld_group **group)
{
    if (!group)
        return fail(COLLD_ERR_ARGUMENT, "a join needs somewhere to put the group, not NULL");
    const colld_status status = check_join(name, rank, size);
    return status == COLLD_OK ? group_join(name, rank, size, NULL, group) : status;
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
    close_cleanup(&group->descriptor);
    group->descriptor = -1;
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

static colld_status ask_for_descriptor(struct colld_group *group)
{
    Pb__Seat seat = seat_of(group);
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_WATCH;
    request.watch = &seat;

    CLEANUP(answer) struct answer answer = ANSWER_NONE;
    const colld_status status =
        connection_ask(group->connection, &request, -1, clock_now() + JOIN_TIMEOUT, &answer);
    if (status != COLLD_OK)
        return status;
    group->descriptor = take_fd(&answer.fd);
    return group->descriptor < 0 ? fail(COLLD_ERR_SYSTEM, "this process has too many open files") : COLLD_OK;
}

colld_status colld_descriptor(colld_group *group, int *fd)
{
    if (!fd)
        return fail(COLLD_ERR_ARGUMENT, "colld_descriptor needs somewhere to put the descriptor, not NULL");
    colld_status status = group_enter(group);
    if (status != COLLD_OK)
        return status;

    if (group->descriptor < 0)
        status = ask_for_descriptor(group);
    if (status == COLLD_OK)
        *fd = group->descriptor;
    group_exit(group);
    return status;
}
