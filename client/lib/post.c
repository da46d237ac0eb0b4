/* Checks a call's arguments, decides how its data will travel, and puts it on the board. */
#include "client/lib/post.h"

#include <stdio.h>
#include <utlist.h>

#include "client/lib/express.h"
#include "client/lib/progress.h"
#include "client/lib/request.h"
#include "client/lib/wait.h"

/* A call on its way to the board. */
struct posting {
    struct colld_group *group;
    struct signature signature;
    bool blocking;
    size_t bytes;
    void *pointers[SIDES]; /* NULL for a side that this rank does not have */
    place places[SIDES];
    void *stand_in, *stand_in_output;
};

static enum fault check_buffers(struct posting *posting, const struct arguments *arguments)
{
    struct colld_group *group = posting->group;
    const bool has_input = signature_takes_input(&posting->signature, group->rank);
    const bool has_output = signature_gives_output(&posting->signature, group->rank);
    void *const input = posting->pointers[INPUT] = has_input ? (void *)arguments->input : NULL;
    void *const output = posting->pointers[OUTPUT] = has_output ? arguments->output : NULL;

    if (has_output && !output)
        return FAULT_NULL_OUTPUT;
    if (has_input && !input)
        return FAULT_NULL_INPUT;
    if (input == COLLD_IN_PLACE || output == COLLD_IN_PLACE)
        return FAULT_IN_PLACE;

    posting->bytes = signature_bytes(&posting->signature);
    memory_find(&group->lookup, input, output, posting->bytes);
    if (group->lookup.buffers[OUTPUT].overruns)
        return FAULT_OUTPUT_OVERRUN;
    if (group->lookup.buffers[INPUT].overruns)
        return FAULT_INPUT_OVERRUN;

    const uintptr_t low = MIN((uintptr_t)input, (uintptr_t)output);
    const uintptr_t high = MAX((uintptr_t)input, (uintptr_t)output);
    return low && low != high && high - low < posting->bytes ? FAULT_OVERLAP : FAULT_NONE;
}

static bool is_private(const struct posting *posting, enum side side)
{
    return posting->pointers[side] && !posting->group->lookup.buffers[side].arena;
}

/* The member will be away, so its private buffers need one in a region to stand in for them. */
static colld_status use_stand_in(struct posting *posting)
{
    void **pointers = posting->pointers;
    if (!is_private(posting, INPUT) && !is_private(posting, OUTPUT))
        return COLLD_OK;

    posting->stand_in = colld_alloc(posting->bytes);
    if (!posting->stand_in)
        return COLLD_ERR_SYSTEM;
    if (is_private(posting, INPUT))
        pointers[INPUT] = memcpy(posting->stand_in, pointers[INPUT], posting->bytes);
    if (is_private(posting, OUTPUT)) {
        posting->stand_in_output = pointers[OUTPUT];
        pointers[OUTPUT] = posting->stand_in;
    }
    memory_find(&posting->group->lookup, pointers[INPUT], pointers[OUTPUT], posting->bytes);
    return COLLD_OK;
}

/* Whether the daemon is to read or write this side in its region; if not, it passes over the board. */
static bool hands_over(const struct posting *posting, enum side side)
{
    if (!posting->group->lookup.buffers[side].arena)
        return false;
    if (posting->bytes <= INLINE_BYTES)
        return side == OUTPUT && !posting->blocking;
    return !posting->blocking || !local_wants_lenders(&posting->group->board, posting->bytes);
}

static colld_status route_data(struct posting *posting)
{
    struct colld_group *group = posting->group;
    colld_status status =
        !posting->blocking && posting->bytes > INLINE_BYTES ? use_stand_in(posting) : COLLD_OK;

    for (enum side side = INPUT; side < SIDES && status == COLLD_OK; side++)
        if (hands_over(posting, side))
            status = memory_share(&group->lookup.buffers[side], group->connection, &posting->places[side]);
    return status;
}

/* The buffer, if the member itself is to pass it over the board. */
static void *own_side(const struct posting *posting, enum side side)
{
    return posting->places[side] == PLACE_BOARD && !posting->signature.fault ? posting->pointers[side] : NULL;
}

static void fill_slot(const struct posting *posting)
{
    struct colld_group *group = posting->group;
    const uint64_t number = ++group->posted;
    struct slot *slot = board_slot(&group->board, group->part.member, number);

    if (own_side(posting, INPUT))
        member_give_first(&group->board, group->part.member, number, posting->bytes,
                          own_side(posting, INPUT));
    slot->signature = posting->signature;
    slot->input = posting->places[INPUT];
    slot->output = posting->places[OUTPUT];
    store_release(&slot->call, number);
}

/* Follows the call that was just posted, with the spare request that make_room left. */
static struct colld_request *track(const struct posting *posting)
{
    struct colld_group *group = posting->group;
    struct colld_request *request = group->spare;

    LL_DELETE(group->spare, request);
    *request = (struct colld_request){
        .group = group,
        .number = group->posted,
        .signature = posting->signature,
        .input = own_side(posting, INPUT),
        .output = own_side(posting, OUTPUT),
        .stand_in = posting->stand_in,
        .stand_in_output = posting->stand_in_output,
        .status = COLLD_PENDING,
    };
    DL_APPEND(group->unfinished, request);
    if (!posting->blocking || !progress_watches_posts(request))
        progress_announce(group, request->number);
    return request;
}

/* A call that cannot be made still takes its slot, so that the other ranks fail too rather than wait or
 * pair it with this rank's next. This rank need not wait for them. */
static colld_status post_fault(struct posting *posting, colld_status status, const char *detail)
{
    const struct colld_group *group = posting->group;
    char rank[RANK_TEXT_BYTES], complaint[CAUSE_BYTES], cause[ERROR_BYTES];

    posting->blocking = false;
    posting->places[INPUT] = PLACE_BOARD;
    fill_slot(posting);
    track(posting);

    member_describe(group, group->part.member, rank);
    signature_complain(&posting->signature, NULL, group->board.facts.size, complaint, sizeof(complaint));
    snprintf(cause, sizeof(cause), "%s %s%s%s", rank, complaint, *detail ? ": " : "", detail);
    return call_fail(group, posting->signature.collective, group->posted, status, cause);
}

static bool slots_are_full(const struct colld_group *group)
{
    return group->posted - group->retired == CALLS_IN_FLIGHT;
}

/* Leaves a free slot and a spare request, or a failed group. A blocking call also waits its turn, because
 * it may use the windows. */
static void make_room(struct colld_group *group, bool blocking)
{
    progress_check_daemon(group);
    if (blocking && group->unfinished)
        wait_for_all(group);
    if (slots_are_full(group) || board_is_broken(&group->board, group->posted + 1))
        progress_drain(group);
    if (group->failure)
        return;

    if (slots_are_full(group)) {
        char cause[CAUSE_BYTES];
        snprintf(cause, sizeof(cause), "rank %u posted more than %d calls that have not finished",
                 group->rank, CALLS_IN_FLIGHT);
        progress_give_up(group, COLLD_ERR_LIMIT, cause);
    } else if (!group->spare && !(group->spare = calloc(1, sizeof(*group->spare)))) {
        progress_give_up(group, COLLD_ERR_SYSTEM, "out of memory");
    }
}

static colld_status run_blocking(const struct posting *posting)
{
    struct colld_group *group = posting->group;
    const bool express = express_applies(group, &posting->signature);

    fill_slot(posting);
    if (express && express_finish(group, posting->pointers[INPUT], posting->pointers[OUTPUT]))
        return COLLD_OK;

    struct colld_request *request = track(posting);
    wait_for_all(group);
    return request_collect(request);
}

static colld_status post_locked(struct colld_group *group, const struct arguments *arguments,
                                colld_request **request)
{
    make_room(group, !request);
    if (group->failure)
        return call_fail(group, arguments->collective, group->posted + 1, group->failure, group->cause);

    struct posting posting = {
        .group = group,
        .signature = signature_make(arguments->collective, arguments->count, arguments->type, arguments->op,
                                    arguments->root, group->board.facts.size),
        .blocking = !request,
    };
    if (!posting.signature.fault)
        posting.signature.fault = check_buffers(&posting, arguments);
    if (posting.signature.fault)
        return post_fault(&posting, COLLD_ERR_ARGUMENT, "");

    const colld_status status = route_data(&posting);
    if (status != COLLD_OK) {
        posting.signature.fault = FAULT_RESOURCES;
        return post_fault(&posting, status, colld_last_error());
    }
    if (posting.blocking)
        return run_blocking(&posting);

    fill_slot(&posting);
    *request = track(&posting);
    group->references++;
    return COLLD_OK;
}

colld_status post(colld_group *group, const struct arguments *arguments, colld_request **request)
{
    colld_status status = group_enter(group);
    if (status != COLLD_OK)
        return status;
    status = post_locked(group, arguments, request);
    group_exit(group);
    return status;
}
