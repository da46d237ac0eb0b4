/* Starts a member's share of a call, with the inputs that it can read in place. */
#include "client/lib/op/lending.h"

#include "client/lib/op/placement.h"
#include "client/lib/op/staging.h"

static void find_inputs_in_place(struct colld_group *group, uint64_t number)
{
    struct member_work *work = &group->work;

    for (uint32_t member = 0; member < group->shm.header.members; member++) {
        const struct slot *slot = shm_slot(&group->shm, member, number);
        if (!slot->read_in_place)
            continue;
        work->inputs_in_place++;
        if (member == work->member)
            work->is_read_in_place = true;
        else
            work->call.inputs[member] = peer_regions_find(&group->peer_regions, member, slot->places[INPUT]);
    }
}

static void stage_late(const struct colld_request *request, const void *input)
{
    const struct colld_group *group = request->group;

    if (input)
        placement_stage_input(group, &request->args, request->number, input);
    store_release(&shm_member_area(&group->shm, group->work.member)->staged, request->number);
    shm_wake(&group->shm);
}

void lending_begin(struct colld_request *request, enum reduce_mode reduce_mode)
{
    struct colld_group *group = request->group;
    struct member_work *work = &group->work;

    if (reduce_mode != REDUCE_BY_DAEMON)
        find_inputs_in_place(group, request->number);
    else if (request->input && shm_slot(&group->shm, work->member, request->number)->read_in_place)
        stage_late(request, request->input);
    member_begin(work, reduce_mode, request->input, request->output, request->args.blocks);
}

static bool all_have_staged(const struct group_shm *shm, uint64_t number)
{
    for (uint32_t member = 0; member < shm->header.members; member++)
        if (load_acquire(&shm_member_area(shm, member)->staged) < number)
            return false;
    return true;
}

/* Returns how far into the output the first `done` fragments reach. Where the output has blocks, every
 * fragment has a piece of each, and so may reach the end. */
static size_t bytes_written(const struct colld_request *request, uint64_t done)
{
    const size_t all = args_bytes(&request->args, OUTPUT);
    return local_is_vector(&request->group->work.call) ? MIN(all, done * CELL_BYTES) : all;
}

/* The rest of the output goes straight to the caller's buffer, so what the daemon has written goes there
 * first. An output on a GPU stays in the bounce buffer instead. */
bool lending_take_over(struct colld_request *request)
{
    struct colld_group *group = request->group;
    const struct group_shm *shm = &group->shm;
    const struct coll_args *args = &request->args;
    const struct delegation *delegation = &shm->shared->delegation;
    const void *input = request->bounce.input ?: args->buffers[INPUT];

    if (shm_member_area(shm, group->work.member)->staged < request->number)
        stage_late(request, shm_slot(shm, group->work.member, request->number)->read_in_place ? NULL : input);
    if (!all_have_staged(shm, request->number))
        return false;

    void *output =
        staging_bounces(args->staging, OUTPUT) ? (void *)request->bounce.result : args->buffers[OUTPUT];
    if (request->bounce.result && request->bounce.result != output) {
        memcpy(output, request->bounce.result,
               delegation->done ? bytes_written(request, delegation->done) : 0);
        request->bounce.result = NULL;
    }
    find_inputs_in_place(group, request->number);
    group->work.delegation = delegation;
    member_begin(&group->work, request->path.reduce_mode, input, output, args->blocks);
    return true;
}
