/* The memory, schedule and run of one segment. */
#include "daemon/engine/op/pipeline_slot.h"

#include <errno.h>

struct pipeline_slot *pipeline_slot_new(struct wire *wire, const struct contents *contents)
{
    const size_t entries = wire->size + 1;
    struct pipeline_slot *pipeline_slot =
        calloc(1, sizeof(*pipeline_slot) + 4 * entries * sizeof(*pipeline_slot->bounds));
    if (!pipeline_slot)
        return NULL;
    pipeline_slot->segment.bounds = pipeline_slot->bounds;
    pipeline_slot->segment.result_bounds = pipeline_slot->bounds + entries;
    pipeline_slot->run = (struct run){.wire = wire, .contents = contents};
    return pipeline_slot;
}

void pipeline_slot_free(struct pipeline_slot *pipeline_slot)
{
    if (!pipeline_slot)
        return;
    run_clear(&pipeline_slot->run);
    schedule_clear(&pipeline_slot->schedule);
    free(pipeline_slot);
}

static struct shape shape_of(const struct pipeline_slot *pipeline_slot, const struct members *members,
                             const struct plan *plan)
{
    const struct collective_info *info = signature_info(&members->call.signature);
    const struct rank_map *rank_map = &members->rank_map;
    const bool has_blocks = info->family >= FAMILY_RANKS;

    return (struct shape){
        .size = rank_map->nodes,
        .self = rank_map->self,
        .root = plan->root,
        .radix = plan->choice.radix,
        .window = plan->choice.window,
        .runs = rank_map->runs,
        .element_bytes = info->family == FAMILY_PAIRS ? 1 : members->call.reduction.out_size,
        .count = has_blocks ? 0 : pipeline_slot->segment.count,
        .bounds = has_blocks ? pipeline_slot->segment.bounds : NULL,
        .result_bounds = has_blocks ? pipeline_slot->segment.result_bounds : NULL,
        .padded = plan->padded,
        .run_nodes = rank_map->run_nodes,
    };
}

static int update_schedule(struct pipeline_slot *pipeline_slot, const struct algorithm *algorithm,
                           const struct shape *shape)
{
    const size_t entries = shape->bounds ? 2 * ((size_t)shape->size + 1) : 0;
    size_t *built_for = pipeline_slot->bounds + entries;
    if (pipeline_slot->algorithm == algorithm && memcmp(&pipeline_slot->shape, shape, sizeof(*shape)) == 0 &&
        memcmp(built_for, pipeline_slot->bounds, entries * sizeof(*built_for)) == 0)
        return 0;

    int r = schedule_build(&pipeline_slot->schedule, algorithm->build, shape);
    if (r == 0)
        r = run_reserve(&pipeline_slot->run, &pipeline_slot->schedule);
    pipeline_slot->algorithm = r == 0 ? algorithm : NULL;
    pipeline_slot->shape = *shape;
    memcpy(built_for, pipeline_slot->bounds, entries * sizeof(*built_for));
    return r;
}

static int take_staging_buffer(struct pipeline_slot *pipeline_slot, struct staging_buffer_pool *pool,
                               size_t bytes)
{
    struct wire *wire = pipeline_slot->run.wire;

    wire->over_limit = account_charge(wire->account, RESOURCE_MEMORY, bytes, &pipeline_slot->charge) < 0;
    if (!wire->over_limit)
        pipeline_slot->staging_buffer = staging_buffer_take(pool, bytes);
    return pipeline_slot->staging_buffer ? 0 : -ENOMEM;
}

static int place_buffers(struct pipeline_slot *pipeline_slot, struct staging_buffer_pool *pool)
{
    const size_t result_at = roundup(pipeline_slot->segment.bytes[BUFFER_DATA], 64);
    const size_t scratch_at = result_at + roundup(pipeline_slot->segment.bytes[BUFFER_RESULT], 64);
    const size_t bytes = scratch_at + pipeline_slot->schedule.scratch_bytes;

    if (pipeline_slot->staging_buffer && pipeline_slot->staging_buffer->bytes < bytes)
        pipeline_slot_unload(pipeline_slot, pool);
    if (!pipeline_slot->staging_buffer && take_staging_buffer(pipeline_slot, pool, bytes) < 0)
        return -ENOMEM;

    pipeline_slot->run.memory = &pipeline_slot->staging_buffer->registered;
    pipeline_slot->run.buffers[BUFFER_DATA] = pipeline_slot->segment.buffers[BUFFER_DATA] =
        pipeline_slot->staging_buffer->base;
    pipeline_slot->run.buffers[BUFFER_RESULT] = pipeline_slot->segment.buffers[BUFFER_RESULT] =
        pipeline_slot->staging_buffer->base + result_at;
    pipeline_slot->run.buffers[BUFFER_SCRATCH] = pipeline_slot->staging_buffer->base + scratch_at;
    return 0;
}

int pipeline_slot_load(struct pipeline_slot *pipeline_slot, const struct members *members,
                       const struct plan *plan, uint32_t number, struct staging_buffer_pool *pool)
{
    const struct local_call *call = &members->call;
    struct segment *segment = &pipeline_slot->segment;

    segment->first = number * plan->segment_fragments;
    segment->fragments = MIN(plan->segment_fragments, call->fragments - segment->first);
    layout_ops_of(members)->measure(members, segment);

    const struct shape shape = shape_of(pipeline_slot, members, plan);
    int r = plan->choice.algorithm ? update_schedule(pipeline_slot, plan->choice.algorithm, &shape) : 0;
    if (r == 0)
        r = place_buffers(pipeline_slot, pool);
    if (r < 0)
        return r;

    /* The first packets of a v form may have to be kept, and an offer cannot be. */
    const bool early = signature_info(&call->signature)->varied && number < plan->choice.depth;
    pipeline_slot->run.rendezvous_bytes = early ? RENDEZVOUS_NEVER : plan->choice.rendezvous_bytes;
    run_open(&pipeline_slot->run, &pipeline_slot->schedule, call->number, number);
    return 0;
}

void pipeline_slot_unload(struct pipeline_slot *pipeline_slot, struct staging_buffer_pool *pool)
{
    if (pipeline_slot->staging_buffer && pipeline_slot->run.exposed)
        staging_buffer_abandon(pool, TAKE(pipeline_slot->staging_buffer));
    staging_buffer_give(pool, TAKE(pipeline_slot->staging_buffer));
    charge_release(&pipeline_slot->charge);
}
