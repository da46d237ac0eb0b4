/* A large call among nodes, as segments in lanes. */
#include "daemon/engine/pipeline.h"

#include <errno.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2 * MIB)

static int lane_pool_take(struct lane_pool *pool, size_t bytes, struct lane_memory *memory)
{
    while (pool->count) {
        *memory = pool->spares[--pool->count];
        if (memory->bytes >= bytes)
            return 0;
        munmap(memory->base, memory->bytes);
    }

    bytes = roundup(bytes, HUGE_PAGE_BYTES);
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *memory = (struct lane_memory){base == MAP_FAILED ? NULL : base, bytes};
    if (!memory->base)
        return -errno;
    madvise(base, bytes, MADV_HUGEPAGE);
    return 0;
}

static void lane_pool_give(struct lane_pool *pool, struct lane_memory memory)
{
    if (pool->count < LENGTH(pool->spares))
        pool->spares[pool->count++] = memory;
    else
        munmap(memory.base, memory.bytes);
}

void lane_pool_drain(struct lane_pool *pool)
{
    for (; pool->count; pool->count--)
        munmap(pool->spares[pool->count - 1].base, pool->spares[pool->count - 1].bytes);
}

static void reduce_partials(const struct contents *contents, void *out, const void **sources, uint32_t count,
                            size_t bytes)
{
    const struct reduction *combine =
        &CONTAINER_OF(contents, const struct pipeline, contents)->members->combine;
    reduce(combine, out, sources, count, bytes / combine->in_size);
}

void pipeline_open(struct pipeline *pipeline, struct wire *wire, struct members *members,
                   const Pb__Tuning *tuning)
{
    *pipeline = (struct pipeline){
        .contents = {.reduce = reduce_partials},
        .wire = wire,
        .members = members,
        .radix = agreement_radix(tuning, wire->size),
        .depth = 2,
        .segment_fragments = 2,
    };
    for (size_t i = 0; i < LENGTH(pipeline->lanes); i++)
        pipeline->lanes[i] = (struct run){.wire = wire, .contents = &pipeline->contents};
}

void pipeline_close(struct pipeline *pipeline)
{
    for (size_t i = 0; i < LENGTH(pipeline->lanes); i++)
        run_clear(&pipeline->lanes[i]);
    schedule_clear(&pipeline->full.schedule);
    schedule_clear(&pipeline->last.schedule);
}

static int cache_schedule(struct cached_schedule *cached, builder *build, const struct shape *shape)
{
    if (cached->algorithm == build && memcmp(&cached->shape, shape, sizeof(*shape)) == 0)
        return 0;

    const int r = schedule_build(&cached->schedule, build, shape);
    cached->algorithm = r == 0 ? build : NULL;
    cached->shape = *shape;
    return r;
}

static uint64_t segment_count(const struct pipeline *pipeline)
{
    return howmany(pipeline->members->call.fragments, pipeline->segment_fragments);
}

static int build_schedules(struct pipeline *pipeline, uint32_t root)
{
    const struct local_call *call = &pipeline->members->call;
    builder *build = call->signature.collective == COLLECTIVE_BCAST ? bcast_scatter_allgather.build
                                                                    : allreduce_scatter_allgather.build;
    struct shape shape = {
        .size = pipeline->wire->size,
        .self = pipeline->wire->self,
        .root = root,
        .radix = pipeline->radix,
        .count = pipeline->segment_fragments * call->stride,
        .element_bytes = call->reduction.out_size,
    };

    const int r = cache_schedule(&pipeline->full, build, &shape);
    shape.count = call->signature.count - (segment_count(pipeline) - 1) * shape.count;
    return r < 0 ? r : cache_schedule(&pipeline->last, build, &shape);
}

int pipeline_begin(struct pipeline *pipeline, struct lane_pool *pool, uint32_t root)
{
    const size_t lanes = 2 * (size_t)pipeline->depth;
    int r = build_schedules(pipeline, root);
    for (size_t i = 0; i < lanes && r == 0; i++) {
        r = run_reserve(&pipeline->lanes[i], &pipeline->full.schedule);
        if (r == 0)
            r = run_reserve(&pipeline->lanes[i], &pipeline->last.schedule);
    }

    const size_t data_bytes = pipeline->segment_fragments * CELL_BYTES;
    const size_t lane_bytes =
        data_bytes + MAX(pipeline->full.schedule.scratch_bytes, pipeline->last.schedule.scratch_bytes);
    if (r == 0)
        r = lane_pool_take(pool, lanes * lane_bytes, &pipeline->memory);
    if (r < 0)
        return r;

    for (size_t i = 0; i < lanes; i++) {
        pipeline->lanes[i].buffers[BUFFER_DATA] = (uint8_t *)pipeline->memory.base + i * lane_bytes;
        pipeline->lanes[i].buffers[BUFFER_SCRATCH] = pipeline->lanes[i].buffers[BUFFER_DATA] + data_bytes;
    }
    pipeline->pool = pool;
    pipeline->collected = pipeline->delivered = 0;
    return 0;
}

void pipeline_end(struct pipeline *pipeline)
{
    if (pipeline->memory.base)
        lane_pool_give(pipeline->pool, pipeline->memory);
    pipeline->memory.base = NULL;
}

static uint32_t segment_of(const struct pipeline *pipeline, uint64_t fragment)
{
    return (uint32_t)(fragment / pipeline->segment_fragments);
}

static uint64_t segment_end(const struct pipeline *pipeline, uint32_t segment)
{
    return MIN(((uint64_t)segment + 1) * pipeline->segment_fragments, pipeline->members->call.fragments);
}

struct run *pipeline_run(struct pipeline *pipeline, uint32_t segment)
{
    const uint32_t lanes = 2 * pipeline->depth, oldest = segment_of(pipeline, pipeline->delivered);
    if (!pipeline->memory.base || segment < oldest || segment >= oldest + lanes ||
        segment >= segment_count(pipeline))
        return NULL;

    struct run *run = &pipeline->lanes[segment % lanes];
    const struct cached_schedule *cached =
        segment + 1 < segment_count(pipeline) ? &pipeline->full : &pipeline->last;
    run_open(run, &cached->schedule, pipeline->members->call.number, segment);
    return run;
}

static uint8_t *place_in_lane(const struct pipeline *pipeline, const struct run *run, uint64_t fragment)
{
    return run->buffers[BUFFER_DATA] + fragment % pipeline->segment_fragments * CELL_BYTES;
}

/* Up to the end of a segment, so that this is sent while it is still in the cache. */
bool pipeline_collect(struct pipeline *pipeline)
{
    const uint64_t before = pipeline->collected;
    const uint32_t segment = segment_of(pipeline, before);
    if (before == pipeline->members->call.fragments ||
        segment >= segment_of(pipeline, pipeline->delivered) + pipeline->depth)
        return false;

    const struct run *run = pipeline_run(pipeline, segment);
    while (pipeline->collected < segment_end(pipeline, segment) &&
           members_collect(pipeline->members, pipeline->collected,
                           place_in_lane(pipeline, run, pipeline->collected)))
        pipeline->collected++;
    return pipeline->collected > before;
}

static bool deliver(struct pipeline *pipeline, const struct run *run)
{
    const uint64_t before = pipeline->delivered;
    while (pipeline->delivered < segment_end(pipeline, run->segment) &&
           members_deliver(pipeline->members, pipeline->delivered,
                           place_in_lane(pipeline, run, pipeline->delivered)))
        pipeline->delivered++;
    return pipeline->delivered > before;
}

bool pipeline_progress(struct pipeline *pipeline)
{
    const uint32_t oldest = segment_of(pipeline, pipeline->delivered);
    bool moved = false;

    uint32_t segment = oldest;
    for (; segment < segment_count(pipeline) && segment_end(pipeline, segment) <= pipeline->collected;
         segment++)
        moved |= run_progress(pipeline_run(pipeline, segment));

    const struct run *run = pipeline_run(pipeline, oldest);
    if (segment > oldest && run_is_done(run))
        moved |= deliver(pipeline, run);
    return moved || pipeline_collect(pipeline);
}
