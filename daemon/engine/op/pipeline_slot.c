/* The buffers, schedule and execution of one segment. */
#include "daemon/engine/op/pipeline_slot.h"

#include <errno.h>

struct pipeline_slot *pipeline_slot_new(struct group_net *net, struct members *members)
{
    const size_t entries = net->size + 1;
    struct pipeline_slot *slot = calloc(1, sizeof(*slot) + 4 * entries * sizeof(*slot->bounds));
    if (!slot)
        return NULL;
    slot->segment.bounds = slot->bounds;
    slot->segment.result_bounds = slot->bounds + entries;
    slot->exec = (struct sched_exec){.net = net, .members = members, .segment = &slot->segment};
    return slot;
}

void pipeline_slot_free(struct pipeline_slot *slot)
{
    if (!slot)
        return;
    exec_clear(&slot->exec);
    schedule_clear(&slot->schedule);
    free(slot->segment.current.entries);
    free(slot->segment.outputs.entries);
    free(slot);
}

static struct shape shape_of(const struct pipeline_slot *slot, const struct members *members,
                             const struct plan *plan)
{
    const struct collective_info *info = signature_info(&members->call.signature);
    const struct rank_map *rank_map = &members->rank_map;
    const bool has_blocks = info->family >= FAMILY_GATHER;

    return (struct shape){
        .size = rank_map->nodes,
        .self = rank_map->self,
        .root = plan->root,
        .radix = plan->choice.radix,
        .window = plan->choice.window,
        .runs = rank_map->runs,
        .element_bytes = info->family == FAMILY_ALLTOALL ? 1 : members->call.reduction.out_size,
        .count = has_blocks ? 0 : slot->segment.count,
        .bounds = has_blocks ? slot->segment.bounds : NULL,
        .result_bounds = has_blocks ? slot->segment.result_bounds : NULL,
        .padded = plan->padded,
        .run_nodes = rank_map->run_nodes,
    };
}

static int update_schedule(struct pipeline_slot *slot, const struct algorithm *algorithm,
                           const struct shape *shape)
{
    const size_t entries = shape->bounds ? 2 * ((size_t)shape->size + 1) : 0;
    size_t *built_for = slot->bounds + entries;
    if (slot->algorithm == algorithm && memcmp(&slot->shape, shape, sizeof(*shape)) == 0 &&
        memcmp(built_for, slot->bounds, entries * sizeof(*built_for)) == 0)
        return 0;

    int r = schedule_build(&slot->schedule, algorithm->build, shape);
    if (r == 0)
        r = exec_reserve(&slot->exec, &slot->schedule);
    slot->algorithm = r == 0 ? algorithm : NULL;
    slot->shape = *shape;
    memcpy(built_for, slot->bounds, entries * sizeof(*built_for));
    return r;
}

static int place_buffers(struct pipeline_slot *slot, struct staging_buffer_pool *pool)
{
    const size_t result_at = roundup(slot->segment.bytes[BUFFER_DATA], 64);
    const size_t scratch_at = result_at + roundup(slot->segment.bytes[BUFFER_RESULT], 64);
    const size_t bytes = scratch_at + slot->schedule.scratch_bytes;

    if (slot->buffer && slot->buffer->memory.bytes < bytes)
        pipeline_slot_unload(slot, pool);
    const int r = slot->buffer ? 0 : staging_buffer_take(pool, bytes, slot->exec.net, &slot->buffer);
    if (r < 0)
        return r;

    uint8_t *base = slot->buffer->memory.base;
    slot->exec.staging = &slot->buffer->memory;
    slot->exec.buffers[BUFFER_DATA] = slot->segment.buffers[BUFFER_DATA] = base;
    slot->exec.buffers[BUFFER_RESULT] = slot->segment.buffers[BUFFER_RESULT] = base + result_at;
    slot->exec.buffers[BUFFER_SCRATCH] = base + scratch_at;
    return 0;
}

/* Reserves three entries for each step: a write may split one entry of `current` and two of `outputs`. The
 * cells of a fragment that has been written may hold a later one by now, so they are not mapped. */
static void map_segment(struct pipeline_slot *slot, struct members *members, const struct pipeline_call *call)
{
    struct segment *segment = &slot->segment;

    segment->current.count = segment->outputs.count = 0;
    if (call->plan->is_one_sided || !layout_ops_of(members)->map || slot->logged)
        return;
    layout_ops_of(members)->map(members, segment);
    if (segment->first < call->written)
        segment->outputs.count = 0;

    const size_t entries = segment->current.count + segment->outputs.count;
    if (entries && !address_map_reserve(&segment->current, entries + 3 * (size_t)slot->schedule.step_count))
        segment->current.count = segment->outputs.count = 0;
}

int pipeline_slot_load(struct pipeline_slot *slot, struct members *members,
                       const struct pipeline_call *pipeline_call, uint32_t number)
{
    const struct plan *plan = pipeline_call->plan;
    const struct local_call *call = &members->call;
    struct segment *segment = &slot->segment;

    segment->first = number * plan->segment_fragments;
    segment->fragments = MIN(plan->segment_fragments, call->fragments - segment->first);
    if (members->is_recalled)
        logged_segment_measure(pipeline_call->log, slot->logged, segment);
    else
        layout_ops_of(members)->measure(members, segment);

    const struct shape shape = shape_of(slot, members, plan);
    int r = plan->choice.algorithm ? update_schedule(slot, plan->choice.algorithm, &shape) : 0;
    if (r == 0)
        r = place_buffers(slot, pipeline_call->pool);
    if (r < 0)
        return r;

    slot->exec.rendezvous_bytes = plan->has_rendezvous ? plan->choice.rendezvous_bytes : RENDEZVOUS_NEVER;
    slot->exec.rendezvous =
        plan->choice.rendezvous_needs_rdma ? PROTOCOL_RENDEZVOUS_IF_RDMA : PROTOCOL_RENDEZVOUS;
    map_segment(slot, members, pipeline_call);
    exec_open(&slot->exec, &slot->schedule, pipeline_call->exchange, number);
    return 0;
}

void pipeline_slot_unload(struct pipeline_slot *slot, struct staging_buffer_pool *pool)
{
    if (slot->buffer && slot->exec.exposed)
        staging_buffer_abandon(pool, TAKE(slot->buffer));
    exec_close(&slot->exec);
    staging_buffer_give(pool, TAKE(slot->buffer));
}
