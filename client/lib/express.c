/* The short way through the commonest call. */
#include "client/lib/express.h"

#include "proto/base/relax.h"

#define SPINS 256

bool express_applies(struct colld_group *group, const struct signature *signature)
{
    const struct board *board = &group->board;
    struct local_call *call = &group->part.call;
    if (!board_stands_alone(board) || board->facts.members > board->facts.cpus ||
        signature_info(signature)->family != FAMILY_VECTOR)
        return false;

    local_call_begin(call, group->posted + 1, signature);
    return call->fragments <= 1 && local_suits_each(call);
}

static bool await_like_post(const struct local_call *call, uint32_t member, unsigned *spins)
{
    const struct slot *slot = board_slot(call->board, member, call->number);
    for (; load_acquire(&slot->call) != call->number; cpu_relax())
        if (++*spins > SPINS)
            return false;
    return signature_equal(&slot->signature, &call->signature) && !slot->summons;
}

bool express_finish(struct colld_group *group, const void *input, void *output)
{
    const struct board *board = &group->board;
    struct local_call *call = &group->part.call;
    const uint32_t self = group->part.member;
    unsigned spins = 0;

    for (uint32_t member = 0; member < board->facts.members; member++)
        if (member != self && !await_like_post(call, member, &spins))
            return false;

    board_wake(board);
    call->inputs[self] = input;
    if (output)
        local_combine(call, 0, local_fragment(call, 0), output);
    group_retire(group, group->spare, call->number, board_first_post(board, call->number));
    return true;
}
