/* Calls that return before the other ranks have made them. */
#include "client/lib/op/early_return.h"

#include "client/lib/op/failure.h"
#include "client/lib/op/progress.h"
#include "client/lib/op/request.h"
#include "client/lib/op/wait.h"

/* Looking at an unfinished call reads cache lines that other processes are writing. So a run of detached
 * calls looks only after this many, or after this long. */
#define CALLS_BETWEEN_POLLS 16
#define TIME_BETWEEN_POLLS MILLISECOND

/* Returns the call that must have been retired, if the next takes one of `cells` in rotation. Every member
 * has then posted that call, and so has finished reading the one before it. */
static uint64_t last_in_the_way(const struct colld_group *group, uint64_t cells)
{
    return group->posted + 2 > cells ? group->posted + 2 - cells : 0;
}

/* After a wait, half of the cells are free. So ranks that share a core take turns less often. */
static void wait_for_cell(struct colld_group *group, uint64_t cells)
{
    if (group->retired < last_in_the_way(group, cells))
        wait_for_calls(group, last_in_the_way(group, MAX(cells / 2, 2)));
}

static bool is_time_to_poll(const struct colld_group *group)
{
    const int64_t posted = (int64_t)shm_slot(&group->shm, group->work.member, group->posted)->time;
    return group->posted % CALLS_BETWEEN_POLLS == 0 || shm_clock(&group->shm) - posted > TIME_BETWEEN_POLLS;
}

void early_return_make_room(struct colld_group *group)
{
    const struct coll_args *args = &group->spare->args;
    const bool varied = signature_info(&args->signature)->varied;
    const size_t bytes = args_bytes(args, INPUT);

    if (!group->spare->path.detaches || is_time_to_poll(group))
        progress_drain(group);
    if (bytes > INLINE_BYTES || varied)
        wait_for_cell(group, SMALL_CELLS);

    /* Between nodes, the cell has been read by the time that its own call completes. */
    const uint64_t user = group->first_cell_users[(group->posted + 1) % 2];
    if ((bytes > SMALL_CELL_BYTES || varied) && user)
        wait_for_calls(group, user + (group->shm.header.nodes == 1));
}

colld_status colld_set_early_return(colld_group *group, int enabled)
{
    const colld_status status = group_lock_exclusive(group);
    if (status != COLLD_OK)
        return status;
    group->returns_early = enabled;
    group_unlock(group);
    return COLLD_OK;
}

colld_status colld_early_error(colld_group *group)
{
    colld_status status = group_check(group);
    if (status != COLLD_OK || !atomic_load_explicit(&group->unreported, memory_order_relaxed))
        return status;

    pthread_mutex_lock(&group->lock);
    struct colld_request *failed = atomic_exchange(&group->unreported, NULL);
    status = failed ? request_collect(failed) : COLLD_OK;
    group_unlock(group);
    return status;
}

colld_status colld_flush(colld_group *group)
{
    const colld_status status = group_lock_exclusive(group);
    if (status != COLLD_OK)
        return status;

    failure_check(group);
    wait_for_calls(group, group->last_detached);
    group_unlock(group);
    return colld_early_error(group);
}
