/* Puts a call's buffers where its path says, and writes its slot. */
#include "client/lib/op/placement.h"

static struct path path_of(const struct colld_group *group, const struct coll_args *args, bool blocking)
{
    struct call_style style = {
        .blocking = blocking,
        .signals = !blocking && group->descriptor >= 0,
        .aliased = args->aliased,
        .has_table = args->blocks[INPUT].extents || args->blocks[OUTPUT].extents,
    };
    for (enum side side = INPUT; side < SIDES && !args->signature.fault; side++) {
        style.bytes[side] = args->buffers[side] ? args_bytes(args, side) : 0;
        style.shared[side] = group->spare->hold.buffers[side].arena;
    }
    return path_choose(&group->shm.header, &args->signature, &style);
}

/* Allocates one bounce buffer for the table, the input and the output. The last two share memory if the
 * call can be made in place. */
static colld_status use_bounce_buffer(struct placement *placement, struct colld_group *group,
                                      const struct coll_args *args)
{
    const struct path *path = &group->spare->path;
    const size_t table = path->table == IN_SHM ? 0 : SIDES * sizeof(struct extent) * group->shm.header.size;
    const size_t input = path->buffers[INPUT] == IN_BOUNCE_BUFFER ? args_bytes(args, INPUT) : 0;
    const size_t output = path->buffers[OUTPUT] == IN_BOUNCE_BUFFER ? args_bytes(args, OUTPUT) : 0;
    const bool as_one = input == output && !signature_info(&args->signature)->varied;
    const size_t input_at = roundup(table, 64), output_at = input_at + (as_one ? 0 : roundup(input, 64));
    if (!table && !input && !output)
        return COLLD_OK;

    place start;
    const colld_status status =
        memory_alloc_shared(output_at + output, group->connection, &placement->bounce.memory, &start);
    if (status != COLLD_OK)
        return status;

    uint8_t *memory = placement->bounce.memory;
    if (table)
        placement->table = start;
    if (input) {
        blocks_pack(&args->blocks[INPUT], types[args->signature.type].size, args->buffers[INPUT],
                    memory + input_at);
        placement->places[INPUT] = start + input_at;
    }
    if (output) {
        placement->bounce.result = memory + output_at;
        placement->places[OUTPUT] = start + output_at;
    }
    return COLLD_OK;
}

static colld_status place_buffers(struct placement *placement, struct colld_group *group,
                                  const struct coll_args *args)
{
    struct colld_request *spare = group->spare;
    colld_status status = COLLD_OK;

    spare->path = path_of(group, args, placement->blocking);
    for (enum side side = INPUT; side < SIDES && status == COLLD_OK; side++)
        if (spare->path.buffers[side] == IN_REGION)
            status = memory_share(&spare->hold.buffers[side], group->connection, &placement->places[side]);
    if (status != COLLD_OK)
        return status;

    if (signature_info(&args->signature)->family != FAMILY_VECTOR && member_work_reserve(&group->work) < 0)
        return fail_for_memory();
    return use_bounce_buffer(placement, group, args);
}

static void hold_buffers(struct hold *hold, struct coll_args *args, const struct hold *earlier)
{
    memory_hold(hold, args->buffers, args->reach, earlier);
    for (enum side side = INPUT; side < SIDES; side++) {
        if (hold->buffers[side].overruns) {
            args->signature.fault = side == INPUT ? FAULT_INPUT_OVERRUN : FAULT_OUTPUT_OVERRUN;
            args->signature.count = args->reach[side] / types[args->signature.type].size;
        }
    }
}

colld_status placement_choose(struct placement *placement, struct colld_group *group, struct coll_args *args)
{
    if (args->signature.fault == FAULT_RESOURCES)
        return fail_for_memory();
    /* An overrun often makes the buffers overlap. In that case, report the overrun. */
    if (!args->signature.fault || args->signature.fault == FAULT_OVERLAP)
        hold_buffers(&group->spare->hold, args, placement->earlier);
    if (args->signature.fault)
        return COLLD_ERR_ARGUMENT;

    const colld_status status = place_buffers(placement, group, args);
    if (status != COLLD_OK) {
        args->signature.fault = FAULT_RESOURCES;
        placement->places[INPUT] = placement->places[OUTPUT] = placement->table = PLACE_SHM;
    }
    return status;
}

static void write_vcoll_info(const struct placement *placement, const struct colld_group *group,
                             const struct coll_args *args, struct vcoll_info *vcoll_info)
{
    const size_t size = group->shm.header.size;
    struct extent *table = placement->table
                               ? placement->bounce.memory
                               : shm_member_area(&group->shm, group->work.member)->tables[group->posted % 2];

    *vcoll_info = (struct vcoll_info){
        {args->blocks[INPUT].total, args->blocks[OUTPUT].total}, args->checksum, placement->table};
    for (enum side side = INPUT; side < SIDES; side++) {
        const struct extent *extents = args->blocks[side].extents;
        const bool packed = group->spare->path.buffers[side] != IN_REGION;
        for (size_t i = 0, end = 0; extents && i < size; end += extents[i++].count)
            table[side * size + i] = (struct extent){packed ? end : extents[i].offset, extents[i].count};
    }
}

static void copy_in_with_post(const struct colld_group *group, const struct coll_args *args,
                              const void *input)
{
    const struct group_shm *shm = &group->shm;
    const size_t bytes = args_bytes(args, INPUT);

    if (signature_info(&args->signature)->family == FAMILY_VECTOR)
        return member_copy_in_first(shm, group->work.member, group->posted, bytes, input);

    const struct shm_buffer staged =
        shm_input_buffer(shm, group->work.member, group->posted, &args->signature, bytes);
    if (!staged.windowed)
        blocks_pack(&args->blocks[INPUT], types[args->signature.type].size, input, staged.start);
}

void placement_post(const struct placement *placement, struct colld_group *group,
                    const struct coll_args *args)
{
    struct slot *slot = shm_slot(&group->shm, group->work.member, ++group->posted);
    const bool valid = !args->signature.fault, varied = valid && signature_info(&args->signature)->varied;
    const int64_t time = shm_clock(&group->shm);

    if (!valid)
        group->spare->path = path_of(group, args, false);
    group->spare->call_timer = call_timer_start(&group->sampler, time);
    if (placement_copied_buffer(placement, args, INPUT))
        copy_in_with_post(group, args, args->buffers[INPUT]);
    if (varied)
        write_vcoll_info(placement, group, args, &slot->vcoll_info);

    slot->signature = args->signature;
    slot->time = (uint64_t)time;
    slot->blocks = placement->blocking;
    slot->places[INPUT] = placement->places[INPUT];
    slot->places[OUTPUT] = placement->places[OUTPUT];
    slot->needs_daemon = group->spare->path.needs_daemon;
    slot->signals = valid && !placement->blocking && group->descriptor >= 0;
    slot->no_output = args->no_output;
    store_release(&slot->call, group->posted);
}
