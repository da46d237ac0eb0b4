/* The fast path for small blocking calls. */
#include "client/lib/op/fastpath.h"

#include "client/lib/op/progress.h"
#include "client/lib/process/backoff.h"

static inline bool await_stamp(const struct local_call *call, const _Atomic uint64_t *stamp,
                               struct backoff *backoff, bool crowded)
{
    while (load_acquire(stamp) != call->number)
        if (!(crowded ? backoff_yield(backoff, clock_now(), local_round_time(call)) : backoff_spin(backoff)))
            return false;
    return true;
}

static bool await_matching_posts(const struct local_call *call, const struct signature *own, uint32_t self)
{
    const struct group_shm *shm = call->shm;
    const bool crowded = backoff_is_crowded(shm, false);
    struct backoff backoff = {.locked = true};

    for (uint32_t member = 0; member < shm->header.members; member++) {
        const struct slot *slot = shm_slot(shm, member, call->number);
        if (member != self &&
            (!await_stamp(call, &slot->call, &backoff, crowded) || !signature_equal(&slot->signature, own) ||
             slot->needs_daemon || slot->read_in_place))
            return false;
        if (member != self && slot->detached)
            __builtin_prefetch(shm_slot(shm, member, call->number + 2));
    }
    return true;
}

/* All inputs came with the posts, so no step waits. */
static void take_blocks(struct member_work *work, const struct coll_args *args)
{
    member_begin(work, REDUCE_REPLICATED, args->buffers[INPUT], args->buffers[OUTPUT], args->blocks);
    while (member_step(work))
        continue;
}

static bool finish_among_members(struct colld_group *group, const struct coll_args *args)
{
    struct local_call *call = &group->work.call;
    if (!await_matching_posts(call, &args->signature, group->work.member))
        return false;

    shm_wake_for_posts(&group->shm, call->number);
    call->inputs[group->work.member] = args->buffers[INPUT];
    if (!local_is_vector(call))
        take_blocks(&group->work, args);
    else if (args->buffers[OUTPUT])
        local_combine(call, 0, local_fragment(call, 0), args->buffers[OUTPUT]);
    group_retire(group, group->spare, call->number, shm_first_post(&group->shm, call->number));
    return true;
}

static bool finish_by_daemon(struct colld_group *group, void *output)
{
    const struct group_shm *shm = &group->shm;
    const struct local_call *call = &group->work.call;
    const struct completion *completion = shm_completion(shm, call->number);
    struct backoff backoff = {.locked = true};

    if (!await_stamp(call, &completion->call, &backoff, backoff_is_crowded(shm, true)) || !completion->agreed)
        return false;
    if (output)
        memcpy(output, local_result_cell(call, 0), call->bytes);
    group_retire(group, group->spare, call->number, completion->first_post);
    return true;
}

bool fastpath_finish(struct colld_group *group, const struct coll_args *args)
{
    local_call_begin(&group->work.call, group->posted, &args->signature);
    if (group->spare->path.lending)
        return finish_among_members(group, args);
    return finish_by_daemon(group, placement_copied_buffer(group->spare, OUTPUT));
}
