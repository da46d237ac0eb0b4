/* Puts a call's buffers where its path says, and writes its slot. */
#include "client/lib/op/placement.h"

#include "client/lib/op/progress.h"
#include "client/lib/op/staging.h"
#include "proto/base/relax.h"

/* Other members read a slot last, so its cache line is fetched back this many calls before its next use. */
#define SLOTS_AHEAD 8

static struct path path_of(const struct colld_group *group, const struct coll_args *args, bool blocking)
{
    struct call_style style = {
        .is_root = group->rank == (uint32_t)args->signature.root,
        .blocking = blocking,
        .may_return_early = group->returns_early && !args->staging,
        .in_place = args->in_place,
        .signals = !blocking && group->descriptor >= 0,
        .aliased = args->aliased,
        .has_table = args->blocks[INPUT].extents || args->blocks[OUTPUT].extents,
    };
    for (enum side side = INPUT; side < SIDES && !args->signature.fault; side++) {
        style.bytes[side] = args->buffers[side] ? args_bytes(args, side) : 0;
        style.shared[side] = group->spare->hold.buffers[side].arena;
        style.must_bounce[side] = staging_bounces(args->staging, side);
    }
    return path_choose(&group->shm.header, &args->signature, &style);
}

/* Returns all that path_of depends on besides the arguments, and never 0. A repeated call with the same key
 * keeps its path. */
static uint8_t path_key_of(const struct colld_group *group, const struct coll_args *args, bool blocking)
{
    const struct buffer *held = group->spare->hold.buffers;
    return 1 | blocking << 1 | group->returns_early << 2 | (group->descriptor >= 0) << 3 |
           (held[INPUT].arena != NULL) << 4 | (held[OUTPUT].arena != NULL) << 5 |
           (args->staging != NULL) << 6;
}

static void list_input(struct placement *placement, const struct colld_group *group,
                       const struct buffer *input)
{
    placement->read_in_place =
        group->spare->path.lists_input && peer_regions_list(&group->shm, group->work.member, input->arena);
}

static colld_status pack_input(struct coll_args *args, uint8_t *packed)
{
    if (!staging_bounces(args->staging, INPUT)) {
        blocks_pack(&args->blocks[INPUT], types[args->signature.type].size, args->buffers[INPUT], packed);
        return COLLD_OK;
    }

    const colld_status status = staging_download(args->staging, packed);
    if (status != COLLD_OK)
        args->signature.fault = FAULT_GPU;
    return status;
}

/* Allocates one bounce buffer for the table, the input and the output. The last two share memory if the
 * call can be made in place. They do not if the member may have to write the output there while others read
 * the input. */
static colld_status use_bounce_buffer(struct placement *placement, struct colld_group *group,
                                      struct coll_args *args)
{
    const struct path *path = &group->spare->path;
    const size_t table = path->table == IN_SHM ? 0 : SIDES * sizeof(struct extent) * group->shm.header.size;
    const size_t input = path->buffers[INPUT] == IN_BOUNCE_BUFFER ? args_bytes(args, INPUT) : 0;
    const size_t output = path->buffers[OUTPUT] == IN_BOUNCE_BUFFER ? args_bytes(args, OUTPUT) : 0;
    const bool as_one = input == output && !signature_info(&args->signature)->varied &&
                        !(path->delegates && staging_bounces(args->staging, OUTPUT));
    const size_t input_at = roundup(table, 64), output_at = input_at + (as_one ? 0 : roundup(input, 64));
    if (!table && !input && !output)
        return COLLD_OK;

    struct buffer buffer;
    colld_status status =
        memory_alloc_shared(output_at + output, group->connection, &placement->bounce.memory, &buffer);
    if (status != COLLD_OK)
        return status;

    uint8_t *memory = placement->bounce.memory;
    const place start = memory_place(&buffer);
    if (table)
        placement->table = start;
    if (input) {
        status = pack_input(args, memory + input_at);
        placement->places[INPUT] = start + input_at;
        placement->bounce.input = memory + input_at;
        list_input(placement, group, &buffer);
    }
    if (output) {
        placement->bounce.result = memory + output_at;
        placement->places[OUTPUT] = start + output_at;
    }
    return status;
}

static colld_status place_buffers(struct placement *placement, struct colld_group *group,
                                  struct coll_args *args)
{
    struct colld_request *spare = group->spare;

    const uint8_t key = path_key_of(group, args, placement->blocking);
    if (args->path_key != key)
        spare->path = path_of(group, args, placement->blocking);
    args->path_key = key;
    if (peer_regions_have_changed(&group->peer_regions, &group->shm) && !group->work.inputs_in_place)
        peer_regions_map(&group->peer_regions, &group->shm, group->work.member);
    if (spare->path.buffers[INPUT] != IN_BOUNCE_BUFFER)
        list_input(placement, group, &spare->hold.buffers[INPUT]);
    if (placement->read_in_place)
        placement->places[INPUT] = memory_place(&spare->hold.buffers[INPUT]);

    for (enum side side = INPUT; side < SIDES; side++) {
        if (spare->path.buffers[side] != IN_REGION)
            continue;
        const colld_status status = memory_share(&spare->hold.buffers[side], group->connection);
        if (status != COLLD_OK)
            return status;
        placement->places[side] = memory_place(&spare->hold.buffers[side]);
    }

    if (signature_info(&args->signature)->family != FAMILY_VECTOR && member_work_reserve(&group->work) < 0)
        return fail_for_memory();
    return use_bounce_buffer(placement, group, args);
}

/* A mirror is in a region, but counts as private memory. */
static void hold_buffers(struct hold *hold, struct coll_args *args, const struct hold *earlier)
{
    void *buffers[SIDES];
    for (enum side side = INPUT; side < SIDES; side++)
        buffers[side] = args->staging && args->staging->devices[side] ? NULL : args->buffers[side];

    memory_hold(hold, buffers, args->reach, earlier);
    for (enum side side = INPUT; side < SIDES; side++) {
        if (hold->buffers[side].overruns) {
            args->signature.fault = side == INPUT ? FAULT_INPUT_OVERRUN : FAULT_OUTPUT_OVERRUN;
            args->signature.count = args->reach[side] / types[args->signature.type].size;
        }
    }
}

/* A call in a stream has been staged already. */
static colld_status stage(const struct placement *placement, struct colld_group *group,
                          struct coll_args *args)
{
    colld_status status = COLLD_OK;
    void *context = NULL;
    if (!args->staging && args->residence == NOT_SURVEYED)
        status = staging_survey(args->buffers, &context);
    if (status == COLLD_OK && !args->staging && (context || args->residence == ON_GPU))
        status = staging_new(args, group, placement->blocking, &args->staging);
    if (status == COLLD_OK && args->staging)
        status = staging_begin(args->staging, args);

    if (status != COLLD_OK)
        args->signature.fault = FAULT_GPU;
    group->spare->repeatable &= !args->staging;
    return status;
}

colld_status placement_choose(struct placement *placement, struct colld_group *group, struct coll_args *args)
{
    if (args->signature.fault == FAULT_RESOURCES)
        return fail_for_memory();
    if (args->signature.fault == FAULT_GPU)
        return COLLD_ERR_SYSTEM;
    const colld_status staged =
        cuda_is_loaded() && !args->signature.fault ? stage(placement, group, args) : COLLD_OK;
    if (staged != COLLD_OK)
        return staged;

    /* An overrun often makes the buffers overlap. In that case, report the overrun. */
    if (!args->signature.fault || args->signature.fault == FAULT_OVERLAP)
        hold_buffers(&group->spare->hold, args, placement->earlier);
    if (args->signature.fault)
        return COLLD_ERR_ARGUMENT;

    const colld_status status = place_buffers(placement, group, args);
    if (status != COLLD_OK) {
        args->signature.fault = args->signature.fault ?: FAULT_RESOURCES;
        placement->places[INPUT] = placement->places[OUTPUT] = placement->table = PLACE_SHM;
        placement->read_in_place = false;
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
        const bool packed =
            group->spare->path.buffers[side] != IN_REGION && !(side == INPUT && placement->read_in_place);
        for (size_t i = 0, end = 0; extents && i < size; end += extents[i++].count)
            table[side * size + i] = (struct extent){packed ? end : extents[i].offset, extents[i].count};
    }
}

void placement_stage_input(const struct colld_group *group, const struct coll_args *args, uint64_t number,
                           const void *input)
{
    const struct group_shm *shm = &group->shm;
    const size_t bytes = args_bytes(args, INPUT);

    if (signature_info(&args->signature)->family == FAMILY_VECTOR)
        return member_copy_in_first(shm, group->work.member, number, bytes, input);

    const struct shm_buffer staged =
        shm_input_buffer(shm, group->work.member, number, &args->signature, bytes);
    if (!staged.windowed)
        blocks_pack(&args->blocks[INPUT], types[args->signature.type].size, input, staged.start);
}

/* A mirror that wraps cannot go back, so the daemon must keep what it may need again. */
static bool loses_input(const struct coll_args *args)
{
    const struct staging *staging = args->staging;
    return staging && staging->is_streamed && staging->devices[INPUT] && mirror_wraps(&staging->mirrors[0]);
}

/* Other members may be polling the slot. So it is only stored to, and all its flags in one go. */
static void write_slot(struct slot *slot, const struct placement *placement, const struct coll_args *args,
                       struct path path, int64_t time, bool has_descriptor)
{
    const bool blocking = placement->blocking, read_in_place = placement->read_in_place,
               no_output = args->no_output, in_place = args->in_place || loses_input(args);

    slot->signature = args->signature;
    slot->places[INPUT] = placement->places[INPUT];
    slot->places[OUTPUT] = placement->places[OUTPUT];
    slot->time = (uint64_t)time;
    slot->blocks = blocking & !path.detaches;
    slot->needs_daemon = path.needs_daemon;
    slot->signals = (!blocking) & has_descriptor;
    slot->no_output = no_output | path.detaches;
    slot->detached = path.detaches;
    slot->read_in_place = read_in_place;
    slot->overwrites_input = in_place & blocking & !path.detaches;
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
    if (placement_copied_buffer(group->spare, INPUT) && !placement->read_in_place)
        placement_stage_input(group, args, group->posted, args->buffers[INPUT]);
    if (varied || (valid && args_bytes(args, INPUT) > SMALL_CELL_BYTES))
        group->first_cell_users[group->posted % 2] = group->posted;
    if (varied)
        write_vcoll_info(placement, group, args, &slot->vcoll_info);

    write_slot(slot, placement, args, group->spare->path, time, valid && group->descriptor >= 0);
    store_release(&slot->call, group->posted);
    cpu_prefetch_for_write(shm_slot(&group->shm, group->work.member, group->posted + SLOTS_AHEAD));
    progress_announce(group, &group->spare->path, placement->blocking && !group->spare->path.detaches);
}
