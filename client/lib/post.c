/* Checks a call's arguments, decides how its data will travel, and puts it on the board. */
#include "client/lib/post.h"

#include <stdio.h>
#include <utlist.h>

#include "client/lib/memory.h"
#include "client/lib/progress.h"
#include "client/lib/request.h"
#include "client/lib/wait.h"

enum side {
    INPUT,
    OUTPUT
};

/* A call on its way to the board. */
struct posting {
    struct colld_request *request;
    bool blocking;
    size_t bytes;
    void *pointers[2]; /* NULL for a side that this rank does not have */
    struct buffer buffers[2];
    place places[2];
};

static enum fault check_buffers(struct posting *posting, const struct arguments *arguments)
{
    const struct colld_request *request = posting->request;
    const bool has_input = signature_takes_input(&request->signature, request->group->rank);
    const bool has_output = signature_gives_output(&request->signature, request->group->rank);
    void *const input = posting->pointers[INPUT] = has_input ? (void *)arguments->input : NULL;
    void *const output = posting->pointers[OUTPUT] = has_output ? arguments->output : NULL;

    if (has_output && !output)
        return FAULT_NULL_OUTPUT;
    if (has_input && !input)
        return FAULT_NULL_INPUT;
    if (input == COLLD_IN_PLACE || output == COLLD_IN_PLACE)
        return FAULT_IN_PLACE;

    posting->bytes = signature_bytes(&request->signature);
    memory_find((const void *const *)posting->pointers, posting->bytes, posting->buffers);
    if (posting->buffers[OUTPUT].overruns)
        return FAULT_OUTPUT_OVERRUN;
    if (posting->buffers[INPUT].overruns)
        return FAULT_INPUT_OVERRUN;

    const uintptr_t low = MIN((uintptr_t)input, (uintptr_t)output),
                    high = MAX((uintptr_t)input, (uintptr_t)output);
    return low && low != high && high - low < posting->bytes ? FAULT_OVERLAP : FAULT_NONE;
}

/* The member will be away, so its private buffers need one in a region to stand in for them. */
static colld_status use_stand_in(struct posting *posting)
{
    struct colld_request *request = posting->request;
    bool private[2];
    for (int side = INPUT; side <= OUTPUT; side++)
    private[side] = posting->pointers[side] && !posting->buffers[side].arena;
    if (!private[INPUT] && !private[OUTPUT])
        return COLLD_OK;

    request->stand_in = colld_alloc(posting->bytes);
    if (!request->stand_in)
        return COLLD_ERR_SYSTEM;
    if (private[INPUT])
        posting->pointers[INPUT] = memcpy(request->stand_in, posting->pointers[INPUT], posting->bytes);
    if (private[OUTPUT]) {
        request->stand_in_output = posting->pointers[OUTPUT];
        posting->pointers[OUTPUT] = request->stand_in;
    }
    memory_find((const void *const *)posting->pointers, posting->bytes, posting->buffers);
    return COLLD_OK;
}

/* Whether the daemon is to read or write this side in its region; if not, it passes over the board. */
static bool hands_over(const struct posting *posting, enum side side)
{
    if (!posting->buffers[side].arena)
        return false;
    if (posting->bytes <= INLINE_BYTES)
        return side == OUTPUT && !posting->blocking;
    return !posting->blocking || !progress_watches_posts(posting->request);
}

static colld_status route_data(struct posting *posting)
{
    struct colld_request *request = posting->request;
    colld_status status =
        !posting->blocking && posting->bytes > INLINE_BYTES ? use_stand_in(posting) : COLLD_OK;

    for (int side = INPUT; side <= OUTPUT && status == COLLD_OK; side++)
        if (hands_over(posting, side))
            status =
                memory_share(&posting->buffers[side], request->group->connection, &posting->places[side]);
    if (status != COLLD_OK) {
        request->signature.fault = FAULT_RESOURCES;
        posting->places[INPUT] = PLACE_BOARD;
        return status;
    }

    request->input = posting->places[INPUT] == PLACE_BOARD ? posting->pointers[INPUT] : NULL;
    request->output = posting->places[OUTPUT] == PLACE_BOARD ? posting->pointers[OUTPUT] : NULL;
    return COLLD_OK;
}

static void fill_slot(const struct posting *posting)
{
    struct colld_request *request = posting->request;
    struct colld_group *group = request->group;
    struct slot *slot = board_slot(&group->board, group->part.member, request->number);

    if (request->input)
        member_give_first(&group->board, group->part.member, request->number, &request->signature,
                          request->input);
    slot->signature = request->signature;
    slot->input = posting->places[INPUT];
    slot->output = posting->places[OUTPUT];
    store_release(&slot->call, request->number);

    group->posted = request->number;
    DL_APPEND(group->unfinished, request);
    if (!posting->blocking || !progress_watches_posts(request))
        progress_announce(group, request->number);
}

/* A call that cannot be made still takes its slot, so that the other ranks fail too rather than wait or
 * pair it with this rank's next. This rank need not wait for them. `status` is COLLD_OK unless the fault
 * has a sentence already. */
static colld_status post_fault(struct posting *posting, colld_status status)
{
    const struct colld_request *request = posting->request;
    const struct colld_group *group = request->group;
    char rank[RANK_TEXT_BYTES], complaint[CAUSE_BYTES], cause[ERROR_BYTES];

    member_describe(group, group->part.member, rank);
    signature_complain(&request->signature, NULL, group->board.facts.size, complaint, sizeof(complaint));
    snprintf(cause, sizeof(cause), "%s %s%s%s", rank, complaint, status ? ": " : "",
             status ? colld_last_error() : "");

    posting->blocking = false;
    fill_slot(posting);
    return call_fail(group, request->signature.collective, request->number,
                     status ? status : COLLD_ERR_ARGUMENT, cause);
}

/* A blocking call waits its turn, because it may use the windows. Any other only needs a free slot. */
static void make_room(struct colld_group *group, bool blocking)
{
    progress_check_daemon(group);
    if (blocking)
        wait_for_all(group);
    if (!group->unfinished || group->posted - group->retired == CALLS_IN_FLIGHT)
        while (progress_step(group))
            continue;

    if (!group->failure && group->posted - group->retired == CALLS_IN_FLIGHT) {
        char cause[CAUSE_BYTES];
        snprintf(cause, sizeof(cause), "rank %u posted more than %d calls that have not finished",
                 group->rank, CALLS_IN_FLIGHT);
        progress_give_up(group, COLLD_ERR_LIMIT, cause);
    }
}

static colld_status post_locked(struct colld_group *group, const struct arguments *arguments,
                                colld_request **out)
{
    make_room(group, !out);
    struct colld_request *request = group->failure ? NULL : request_new(group);
    if (!request) {
        if (!group->failure)
            progress_give_up(group, COLLD_ERR_SYSTEM, "out of memory");
        return call_fail(group, arguments->collective, group->posted + 1, group->failure, group->cause);
    }

    *request = (struct colld_request){
        .group = group,
        .number = group->posted + 1,
        .signature = signature_make(arguments->collective, arguments->count, arguments->type, arguments->op,
                                    arguments->root, group->board.facts.size),
        .status = COLLD_PENDING,
    };
    struct posting posting = {.request = request, .blocking = !out};
    if (!request->signature.fault)
        request->signature.fault = check_buffers(&posting, arguments);
    colld_status status = request->signature.fault ? COLLD_OK : route_data(&posting);
    if (request->signature.fault)
        return post_fault(&posting, status);

    fill_slot(&posting);
    if (out) {
        group->references++;
        *out = request;
        return COLLD_OK;
    }

    wait_for_all(group);
    status = request_report(request);
    request_recycle(request);
    return status;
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
