/* Chooses the path of a call's data, and writes its slot. */
#include "client/lib/op/posting.h"

/* How the input or the output reaches the daemon or the other members. */
enum path {
    PATH_SHM,
    PATH_REGION,
    PATH_BOUNCE,
};

/* In a non-blocking call the member may not be there to copy, so only a small vector, which fits the slot
 * and the outcome, goes through the shared segment. In a blocking call the member copies through the
 * segment, unless the daemon does the work and the buffer is in a region. */
static enum path path_of(const struct posting *posting, const struct colld_group *group,
                         const struct order *order, enum side side)
{
    const bool vector = signature_info(&order->signature)->family == FAMILY_VECTOR;
    const bool shared = group->spare->hold.buffers[side].arena;

    if (!order->buffers[side])
        return PATH_SHM;
    if (vector && order_bytes(order, side) <= INLINE_BYTES)
        return shared && side == OUTPUT && !posting->blocking ? PATH_REGION : PATH_SHM;
    if (side == INPUT && order->aliased)
        return PATH_BOUNCE;
    if (!posting->blocking || (!vector && !blocks_fit_windows(group->shm.facts.size)))
        return shared ? PATH_REGION : PATH_BOUNCE;
    return shared && !local_uses_lending(&group->shm, &order->signature) ? PATH_REGION : PATH_SHM;
}

static size_t table_bytes(const struct posting *posting, const struct colld_group *group,
                          const struct order *order)
{
    const uint32_t size = group->shm.facts.size;
    const bool has_table = order->blocks[INPUT].extents || order->blocks[OUTPUT].extents;
    return has_table && !(posting->blocking && blocks_fit_windows(size))
               ? (size_t)SIDES * size * sizeof(struct extent)
               : 0;
}

/* Allocates one bounce buffer for the table, the input and the output. The last two share memory if the
 * call can be made in place. */
static colld_status use_bounce_buffer(struct posting *posting, struct colld_group *group,
                                      const struct order *order, const enum path *paths)
{
    const size_t table = table_bytes(posting, group, order);
    const size_t input = paths[INPUT] == PATH_BOUNCE ? order_bytes(order, INPUT) : 0;
    const size_t output = paths[OUTPUT] == PATH_BOUNCE ? order_bytes(order, OUTPUT) : 0;
    const bool as_one = input == output && !signature_info(&order->signature)->varied;
    const size_t input_at = roundup(table, 64), output_at = input_at + (as_one ? 0 : roundup(input, 64));
    if (!table && !input && !output)
        return COLLD_OK;

    place start;
    const colld_status status =
        memory_alloc_shared(output_at + output, group->connection, &posting->bounce.memory, &start);
    if (status != COLLD_OK)
        return status;

    uint8_t *memory = posting->bounce.memory;
    if (table)
        posting->table = start;
    if (input) {
        blocks_pack(&order->blocks[INPUT], types[order->signature.type].size, order->buffers[INPUT],
                    memory + input_at);
        posting->places[INPUT] = start + input_at;
    }
    if (output) {
        posting->bounce.result = memory + output_at;
        posting->places[OUTPUT] = start + output_at;
    }
    return COLLD_OK;
}

static colld_status route(struct posting *posting, struct colld_group *group, const struct order *order)
{
    enum path paths[SIDES];
    colld_status status = COLLD_OK;

    for (enum side side = INPUT; side < SIDES && status == COLLD_OK; side++) {
        paths[side] = path_of(posting, group, order, side);
        posting->packed[side] = paths[side] != PATH_REGION;
        if (paths[side] == PATH_REGION)
            status =
                memory_share(&group->spare->hold.buffers[side], group->connection, &posting->places[side]);
    }
    if (status != COLLD_OK)
        return status;

    if (signature_info(&order->signature)->family != FAMILY_VECTOR && member_part_reserve(&group->part) < 0)
        return fail_for_memory();
    return use_bounce_buffer(posting, group, order, paths);
}

static void hold_buffers(struct hold *hold, struct order *order, const struct hold *earlier)
{
    memory_hold(hold, order->buffers, order->reach, earlier);
    for (enum side side = INPUT; side < SIDES; side++) {
        if (hold->buffers[side].overruns) {
            order->signature.fault = side == INPUT ? FAULT_INPUT_OVERRUN : FAULT_OUTPUT_OVERRUN;
            order->signature.count = order->reach[side] / types[order->signature.type].size;
        }
    }
}

colld_status posting_choose(struct posting *posting, struct colld_group *group, struct order *order)
{
    if (order->signature.fault == FAULT_RESOURCES)
        return fail_for_memory();
    /* An overrun often makes the buffers overlap. In that case, report the overrun. */
    if (!order->signature.fault || order->signature.fault == FAULT_OVERLAP)
        hold_buffers(&group->spare->hold, order, posting->earlier);
    if (order->signature.fault)
        return COLLD_ERR_ARGUMENT;

    const colld_status status = route(posting, group, order);
    if (status != COLLD_OK) {
        order->signature.fault = FAULT_RESOURCES;
        posting->places[INPUT] = posting->places[OUTPUT] = posting->table = PLACE_SHM;
    }
    return status;
}

static void write_vcoll_info(const struct posting *posting, const struct colld_group *group,
                             const struct order *order, struct vcoll_info *vcoll_info)
{
    const size_t size = group->shm.facts.size;
    struct extent *table = posting->table
                               ? posting->bounce.memory
                               : shm_member_area(&group->shm, group->part.member)->tables[group->posted % 2];

    *vcoll_info = (struct vcoll_info){
        {order->blocks[INPUT].total, order->blocks[OUTPUT].total}, order->checksum, posting->table};
    for (enum side side = INPUT; side < SIDES; side++) {
        const struct extent *extents = order->blocks[side].extents;
        for (size_t i = 0, end = 0; extents && i < size; end += extents[i++].count)
            table[side * size + i] =
                (struct extent){posting->packed[side] ? end : extents[i].offset, extents[i].count};
    }
}

static void copy_in_with_post(const struct colld_group *group, const struct order *order, const void *input)
{
    const struct group_shm *shm = &group->shm;
    const size_t bytes = order_bytes(order, INPUT);

    if (signature_info(&order->signature)->family == FAMILY_VECTOR)
        return member_copy_in_first(shm, group->part.member, group->posted, bytes, input);

    const struct passage passage =
        passage_of_input(shm, group->part.member, group->posted, &order->signature, bytes);
    if (!passage.windowed)
        blocks_pack(&order->blocks[INPUT], types[order->signature.type].size, input, passage.start);
}

void posting_post(const struct posting *posting, struct colld_group *group, const struct order *order)
{
    struct slot *slot = shm_slot(&group->shm, group->part.member, ++group->posted);
    const bool valid = !order->signature.fault, varied = valid && signature_info(&order->signature)->varied;
    const bool signals = valid && !posting->blocking && group->descriptor >= 0;
    const int64_t time = shm_clock(&group->shm);

    group->spare->call_timer = call_timer_start(&group->sampler, time);
    if (posting_copied_buffer(posting, order, INPUT))
        copy_in_with_post(group, order, order->buffers[INPUT]);
    if (varied)
        write_vcoll_info(posting, group, order, &slot->vcoll_info);

    slot->signature = order->signature;
    slot->time = (uint64_t)time;
    slot->blocks = posting->blocking;
    slot->places[INPUT] = posting->places[INPUT];
    slot->places[OUTPUT] = posting->places[OUTPUT];
    /* A non-blocking v form always needs the daemon. Even if this member has no data, the others would
     * wait on its counters. */
    slot->needs_daemon =
        posting->places[INPUT] || posting->places[OUTPUT] || posting->table || signals ||
        (varied && !posting->blocking) ||
        (shm_is_node_local(&group->shm) && !local_uses_lending(&group->shm, &order->signature));
    slot->signals = signals;
    slot->declines = order->declines;
    store_release(&slot->call, group->posted);
}
