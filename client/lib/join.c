/* Joining and leaving a group. */
#include "client/lib/join.h"

#include <errno.h>

#include "client/lib/mailbox.h"
#include "client/lib/op/stream_queue.h"
#include "client/lib/process/launcher.h"
#include "proto/base/limit.h"
#include "proto/base/quantity.h"
#include "proto/base/slurm.h"

#define JOIN_TIMEOUT (60 * SECOND)
/* The daemon times a join out itself, and reports the missing ranks. This extra time covers a daemon that
 * does not reply. */
#define JOIN_GRACE (5 * SECOND)

static colld_status check_join(const char *name, int rank, int size, colld_group *const *group)
{
    if (!group)
        return fail(COLLD_ERR_ARGUMENT, "a join needs somewhere to put the group, not NULL");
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

static colld_status attach_to_group(struct colld_group *group, const struct answer *answer)
{
    const Pb__Joined *joined = answer->reply->joined;
    group->handle = joined->handle;
    group->work.member = joined->member;

    if (joined->board_version != SHM_VERSION)
        return fail(
            COLLD_ERR_NO_DAEMON,
            "this library (colld %s) knows version %d of the shared memory's layout, and the daemon version %u",
            COLLD_VERSION, SHM_VERSION, joined->board_version);

    int r = answer->fd < 0 ? -EMFILE : shm_attach(&group->shm, answer->fd);
    if (r == 0)
        r = joined->member < group->shm.header.members ? local_call_open(&group->work.call, &group->shm)
                                                       : -EPROTO;
    if (r < 0)
        return fail(COLLD_ERR_SYSTEM, "cannot map the group's shared memory: %s", limit_explain(-r));

    group->rank = group->shm.members[joined->member].rank;
    shm_member_area(&group->shm, joined->member)->slurm_job = slurm_job_id();
    return connection_doorbell(group->connection, joined->worker, clock_now() + JOIN_GRACE, &group->doorbell);
}

uint32_t join_timeout_ms(int64_t timeout)
{
    return (uint32_t)MIN(howmany(timeout == NEVER ? JOIN_TIMEOUT : timeout, MILLISECOND), UINT32_MAX);
}

colld_status join_send_request(struct colld_group *group, Pb__Request *request, int64_t longest,
                               struct answer *answer)
{
    colld_status status =
        connection_request(group->connection, request, -1, clock_now() + longest + JOIN_GRACE, answer);
    if (status != COLLD_OK)
        return status;
    if (answer->reply->kind_case != PB__REPLY__KIND_JOINED)
        return fail(COLLD_ERR_SYSTEM, "the daemon's answer to a join makes no sense");

    status = attach_to_group(group, answer);
    if (status != COLLD_OK)
        group_send_leave(group);
    return status;
}

static colld_status connect_and_join(struct colld_group *group, Pb__Join *join)
{
    const int64_t longest = join->timeout_ms * MILLISECOND;
    const colld_status status = connection_get(clock_now() + longest + JOIN_GRACE, &group->connection);
    if (status != COLLD_OK)
        return status;

    Pb__Request request = REQUEST_OF(JOIN, .join = join);
    CLEANUP(answer) struct answer answer = ANSWER_NONE;
    return join_send_request(group, &request, longest, &answer);
}

colld_status group_join(const char *name, int rank, int size, uint32_t timeout_ms,
                        const struct parent *parent, struct colld_group **out)
{
    const bool splits = parent && parent->splits;
    int64_t timeout = splits ? parent->group->timeout : NEVER;
    colld_status status = splits ? COLLD_OK : read_timeout(&timeout);
    if (status != COLLD_OK)
        return status;
    CLEANUP(group_free) struct colld_group *group = group_new(timeout);
    if (!group)
        return fail_for_memory();

    Pb__MemberRef parent_ref = parent ? group_member_ref(parent->group) : (Pb__MemberRef)PB__MEMBER_REF__INIT;
    Pb__Join join = PB__JOIN__INIT;
    join.parent = parent ? &parent_ref : NULL;
    join.first = parent ? parent->first : 0;
    join.outlives_parent = !splits;
    join.name = (char *)name;
    join.rank = (uint32_t)rank;
    join.size = (uint32_t)size;
    join.timeout_ms = timeout_ms ? timeout_ms : join_timeout_ms(group->timeout);
    status = connect_and_join(group, &join);
    if (status == COLLD_OK)
        *out = TAKE(group);
    return status;
}

colld_status colld_join(const char *name, int rank, int size, colld_group **group)
{
    const colld_status status = check_join(name, rank, size, group);
    return status == COLLD_OK ? group_join(name, rank, size, 0, NULL, group) : status;
}

static colld_status join_within(const char *name, int rank, int size, int milliseconds,
                                const struct parent *parent, colld_group **group)
{
    if (milliseconds < 1)
        return fail(COLLD_ERR_ARGUMENT, "a join's timeout must be positive, not %d", milliseconds);
    const colld_status status = check_join(name, rank, size, group);
    return status == COLLD_OK ? group_join(name, rank, size, (uint32_t)milliseconds, parent, group) : status;
}

colld_status colld_join_within(const char *name, int rank, int size, int milliseconds, colld_group **group)
{
    return join_within(name, rank, size, milliseconds, NULL, group);
}

colld_status colld_join_subgroup(colld_group *parent, int first, const char *name, int rank, int size,
                                 int milliseconds, colld_group **group)
{
    const colld_status status = group_check(parent);
    if (status != COLLD_OK)
        return status;
    if (size > colld_size(parent))
        return fail(COLLD_ERR_ARGUMENT, "group \"%s\" of size %d has no subgroup of size %d",
                    parent->shm.header.name, colld_size(parent), size);
    if (first < 0 || first >= colld_size(parent))
        return fail(COLLD_ERR_ARGUMENT, "there is no rank %d in group \"%s\" of size %d", first,
                    parent->shm.header.name, colld_size(parent));
    return join_within(name, rank, size, milliseconds, &(struct parent){parent, (uint32_t)first, false},
                       group);
}

colld_status colld_probe(void)
{
    CLEANUP(connection_put) struct connection *connection = NULL;
    return connection_get(clock_now() + JOIN_GRACE, &connection);
}

colld_status colld_join_env(colld_group **group)
{
    struct launch launch;
    const colld_status status = launch_read(&launch);
    return status == COLLD_OK ? colld_join(launch.name, launch.rank, launch.size, group) : status;
}

void colld_leave(colld_group *group)
{
    if (!group || group_check(group) != COLLD_OK)
        return;

    stream_queue_close(group);
    struct mailbox *mailbox = group->mailbox;
    mailbox_close(mailbox, "this rank left the group before the call finished");
    group_leave(group, true);
    mailbox_put(mailbox);
}
