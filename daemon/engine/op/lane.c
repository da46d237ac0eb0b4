/* The memory, schedule and run of one segment. */
#include "daemon/engine/op/lane.h"

#include <errno.h>

struct lane *lane_new(struct wire *wire, const struct contents *contents)
{
    const size_t entries = wire->size + 1;
    struct lane *lane = calloc(1, sizeof(*lane) + 4 * entries * sizeof(*lane->bounds));
    if (!lane)
        return NULL;
    lane->segment.bounds = lane->bounds;
    lane->segment.result_bounds = lane->bounds + entries;
    lane->run = (struct run){.wire = wire, .contents = contents};
    return lane;
}

void lane_free(struct lane *lane)
{
    if (!lane)
        return;
    run_clear(&lane->run);
    schedule_clear(&lane->schedule);
    free(lane);
}

static struct shape shape_of(const struct lane *lane, const struct members *members, const struct plan *plan)
{
    const struct collective_info *info = signature_info(&members->call.signature);
    const struct roster *roster = &members->roster;
    const bool has_blocks = info->family >= FAMILY_RANKS;

    return (struct shape){
        .size = roster->nodes,
        .self = roster->self,
        .root = plan->root,
        .radix = plan->choice.radix,
        .window = plan->choice.window,
        .runs = roster->runs,
        .element_bytes = info->family == FAMILY_PAIRS ? 1 : members->call.reduction.out_size,
        .count = has_blocks ? 0 : lane->segment.count,
        .bounds = has_blocks ? lane->segment.bounds : NULL,
        .result_bounds = has_blocks ? lane->segment.result_bounds : NULL,
        .padded = plan->padded,
        .run_nodes = roster->run_nodes,
    };
}

static int update_schedule(struct lane *lane, const struct algorithm *algorithm, const struct shape *shape)
{
    const size_t entries = shape->bounds ? 2 * ((size_t)shape->size + 1) : 0;
    size_t *built_for = lane->bounds + entries;
    if (lane->algorithm == algorithm && memcmp(&lane->shape, shape, sizeof(*shape)) == 0 &&
        memcmp(built_for, lane->bounds, entries * sizeof(*built_for)) == 0)
        return 0;

    int r = schedule_build(&lane->schedule, algorithm->build, shape);
    if (r == 0)
        r = run_reserve(&lane->run, &lane->schedule);
    lane->algorithm = r == 0 ? algorithm : NULL;
    lane->shape = *shape;
    memcpy(built_for, lane->bounds, entries * sizeof(*built_for));
    return r;
}

static int take_slab(struct lane *lane, struct slab_pool *pool, size_t bytes)
{
    struct wire *wire = lane->run.wire;

    wire->over_limit = account_charge(wire->account, RESOURCE_MEMORY, bytes, &lane->charge) < 0;
    if (!wire->over_limit)
        lane->slab = slab_take(pool, bytes);
    return lane->slab ? 0 : -ENOMEM;
}

static int place_buffers(struct lane *lane, struct slab_pool *pool)
{
    const size_t result_at = roundup(lane->segment.bytes[BUFFER_DATA], 64);
    const size_t scratch_at = result_at + roundup(lane->segment.bytes[BUFFER_RESULT], 64);
    const size_t bytes = scratch_at + lane->schedule.scratch_bytes;

    if (lane->slab && lane->slab->bytes < bytes)
        lane_unload(lane, pool);
    if (!lane->slab && take_slab(lane, pool, bytes) < 0)
        return -ENOMEM;

    lane->run.memory = &lane->slab->registered;
    lane->run.buffers[BUFFER_DATA] = lane->segment.buffers[BUFFER_DATA] = lane->slab->base;
    lane->run.buffers[BUFFER_RESULT] = lane->segment.buffers[BUFFER_RESULT] = lane->slab->base + result_at;
    lane->run.buffers[BUFFER_SCRATCH] = lane->slab->base + scratch_at;
    return 0;
}

int lane_load(struct lane *lane, const struct members *members, const struct plan *plan, uint32_t number,
              struct slab_pool *pool)
{
    const struct local_call *call = &members->call;
    struct segment *segment = &lane->segment;

    segment->first = number * plan->segment_fragments;
    segment->fragments = MIN(plan->segment_fragments, call->fragments - segment->first);
    cargo_of(members)->measure(members, segment);

    const struct shape shape = shape_of(lane, members, plan);
    int r = plan->choice.algorithm ? update_schedule(lane, plan->choice.algorithm, &shape) : 0;
    if (r == 0)
        r = place_buffers(lane, pool);
    if (r < 0)
        return r;

    /* The first packets of a v form may have to be kept, and an offer cannot be. */
    const bool early = signature_info(&call->signature)->varied && number < plan->choice.depth;
    lane->run.rendezvous_bytes = early ? RENDEZVOUS_NEVER : plan->choice.rendezvous_bytes;
    run_open(&lane->run, &lane->schedule, call->number, number);
    return 0;
}

void lane_unload(struct lane *lane, struct slab_pool *pool)
{
    if (lane->slab && lane->run.exposed)
        slab_abandon(pool, TAKE(lane->slab));
    slab_give(pool, TAKE(lane->slab));
    charge_release(&lane->charge);
}
