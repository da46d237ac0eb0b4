/* The fast path for small blocking calls. */
#include "client/lib/op/fastpath.h"

#include "client/lib/op/progress.h"
#include "client/lib/process/backoff.h"

/* Yields before falling back to the normal path. Each lets every process on the core run. */
#define YIELDS 4

struct short_wait {
    struct backoff backoff;
    unsigned yields;
    bool crowded;
};

static inline bool await_stamp(const struct local_call *call, const _Atomic uint64_t *stamp,
                               struct short_wait *short_wait)
{
    while (load_acquire(stamp) != call->number) {
        const bool waited = short_wait->crowded
                                ? short_wait->yields++ < YIELDS &&
                                      backoff_yield(&short_wait->backoff, clock_now(), local_round_time(call))
                                : backoff_spin(&short_wait->backoff);
        if (!waited)
            return false;
    }
    return true;
}

static bool await_matching_posts(const struct local_call *call, uint32_t self)
{
    const struct group_shm *shm = call->shm;
    struct short_wait short_wait = {.backoff.locked = true, .crowded = backoff_is_crowded(shm, false)};

    for (uint32_t member = 0; member < shm->facts.members; member++) {
        const struct slot *slot = shm_slot(shm, member, call->number);
        if (member != self && (!await_stamp(call, &slot->call, &short_wait) ||
                               !signature_equal(&slot->signature, &call->signature) || slot->needs_daemon))
            return false;
    }
    return true;
}

/* All inputs came with the posts, so no step waits. */
static void take_blocks(struct member_part *part, const struct order *order)
{
    member_begin(part, REDUCE_REPLICATED, order->buffers[INPUT], order->buffers[OUTPUT], order->blocks);
    while (member_step(part))
        continue;
}

static bool finish_among_members(struct colld_group *group, const struct order *order)
{
    struct local_call *call = &group->part.call;
    const bool vector = local_is_vector(call);
    const bool fits = vector ? local_prefers_replicated(call) : blocks_fit_windows(group->shm.facts.size);
    if (!fits || !shm_is_node_local(&group->shm) || !await_matching_posts(call, group->part.member))
        return false;

    shm_wake_for_posts(&group->shm, call->number);
    call->inputs[group->part.member] = order->buffers[INPUT];
    if (!vector)
        take_blocks(&group->part, order);
    else if (order->buffers[OUTPUT])
        local_combine(call, 0, local_fragment(call, 0), order->buffers[OUTPUT]);
    group_retire(group, group->spare, call->number, shm_first_post(&group->shm, call->number));
    return true;
}

static bool finish_by_daemon(struct colld_group *group, void *output)
{
    const struct group_shm *shm = &group->shm;
    const struct local_call *call = &group->part.call;
    const struct outcome *outcome = shm_outcome(shm, call->number);
    struct short_wait short_wait = {.backoff.locked = true, .crowded = backoff_is_crowded(shm, true)};

    progress_announce(group, call->number);
    if (!await_stamp(call, &outcome->call, &short_wait) || !outcome->agreed)
        return false;
    if (output)
        memcpy(output, local_result_cell(call, 0), call->bytes);
    group_retire(group, group->spare, call->number, outcome->first_post);
    return true;
}

bool fastpath_finish(struct colld_group *group, const struct posting *posting, const struct order *order)
{
    struct local_call *call = &group->part.call;
    if (signature_info(&order->signature)->varied)
        return false;

    local_call_begin(call, group->posted, &order->signature);
    if (local_is_vector(call) ? call->fragments > 1 : call->bytes > CELL_BYTES)
        return false;
    if (local_uses_lending(&group->shm, &order->signature))
        return finish_among_members(group, order);
    return local_is_vector(call) && finish_by_daemon(group, posting_copied_buffer(posting, order, OUTPUT));
}
