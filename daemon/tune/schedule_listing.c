/* Lists the first steps of one node's schedule for a hypothetical call, for "collctl explain". */
#include "daemon/tune/schedule_listing.h"

#include <errno.h>

#include "daemon/algorithms/patterns/knomial.h"

static const char *const kinds[] = {
    [STEP_SEND] = "send", [STEP_RECEIVE] = "receive", [STEP_EXPOSE] = "expose", [STEP_PUT] = "put",
    [STEP_GET] = "get",   [STEP_REDUCE] = "reduce",   [STEP_COPY] = "copy",     [STEP_JOIN] = "join",
};

static const char *const buffers[BUFFER_COUNT] = {
    [BUFFER_DATA] = "data",
    [BUFFER_RESULT] = "result",
    [BUFFER_SCRATCH] = "scratch",
};

/* Assumes that each node has consecutive ranks and an equal block. A block has at least one element if
 * there is any data. */
static int build_with_layout(struct schedule *schedule, struct shape shape, enum family family,
                             const struct choice *choice)
{
    const size_t block = MAX(shape.count / shape.size, MIN(shape.count, 1)) * shape.element_bytes;
    CLEANUP(free) size_t *bounds = calloc(shape.size + 1, sizeof(*bounds));
    CLEANUP(free) size_t *result_bounds = calloc(shape.size + 1, sizeof(*result_bounds));
    CLEANUP(free) uint32_t *run_nodes = calloc(shape.size + 1, sizeof(*run_nodes));
    if (!bounds || !result_bounds || !run_nodes)
        return -ENOMEM;

    for (uint32_t node = 0; node < shape.size; node++) {
        bounds[node + 1] = bounds[node] + block;
        result_bounds[node + 1] = result_bounds[node] + (node == shape.self ? 0 : block);
        run_nodes[node] = node;
    }
    if (family == FAMILY_SCAN) {
        shape.runs = shape.size;
        shape.run_nodes = run_nodes;
    }
    if (family == FAMILY_GATHER || family == FAMILY_ALLTOALL)
        shape.bounds = bounds;
    if (family == FAMILY_ALLTOALL) {
        shape.result_bounds = result_bounds;
        shape.padded = MIN(block, choice->padded_max);
    }
    return schedule_build(schedule, choice->algorithm->build, &shape);
}

static int build(struct schedule *schedule, const Pb__CallQuery *call, const struct call_size *sizes,
                 const struct choice *choice)
{
    const struct collective_info *collective = &collectives[sizes->collective];
    const uint64_t bytes = first_segment_bytes(sizes, choice);
    const size_t element_bytes = collective->reduces && bytes % sizeof(float) == 0 ? sizeof(float) : 1;
    const struct shape shape = {
        .size = sizes->nodes,
        .self = call->node,
        .root = call->root,
        .radix = choice->radix,
        .window = choice->window,
        .element_bytes = element_bytes,
        .count = bytes / element_bytes,
    };

    if (!choice->algorithm->build)
        return schedule_build(schedule, allreduce_knomial.build, &shape);
    return build_with_layout(schedule, shape, collective->family, choice);
}

static Pb__SpanInfo *describe_span(struct span span, Pb__SpanInfo *info)
{
    pb__span_info__init(info);
    info->buffer = (char *)buffers[span.buffer];
    info->offset = span.offset;
    info->length = span.length;
    return info;
}

/* Lists at most RADIX_MAX sources of a step. That covers a k-nomial round, and leaves room for later
 * steps. */
static void list_sources(struct listing *listing, const struct span *sources, uint32_t count,
                         Pb__StepInfo *info)
{
    const uint32_t first = listing->source_count, room = MIN(RADIX_MAX, LISTED_SOURCES_MAX - first);
    const uint32_t listed = MIN(count, room);

    for (uint32_t i = 0; i < listed; i++)
        listing->sources[first + i] = describe_span(sources[i], &listing->source_rows[first + i]);
    listing->source_count += listed;
    info->sources = listing->sources + first;
    info->n_sources = listed;
    info->sources_left_out = count - listed;
}

static Pb__StepInfo *describe_step(struct listing *listing, const struct schedule *schedule, step_id id)
{
    const struct step *step = &schedule->steps[id];
    struct listed_step *row = &listing->rows[id];
    Pb__StepInfo *info = &row->info;

    pb__step_info__init(info);
    info->step = id;
    info->kind = (char *)kinds[step->kind];
    info->credit = step->credit;
    info->after = row->after;
    if (step_has_peer(step)) {
        info->contact_case = PB__STEP_INFO__CONTACT_PEER;
        info->peer = step->peer;
    }
    if (step->kind != STEP_JOIN && !step->credit)
        info->span = describe_span(step->span, &row->span);
    if (step->source_count)
        list_sources(listing, schedule->sources + step->first_source, step->source_count, info);
    return info;
}

/* Adds step `id` to the dependencies of its successors. A schedule stores only successor edges, and may
 * repeat one. Steps depend only on earlier steps. */
static void add_to_successors(struct listing *listing, const struct schedule *schedule, step_id id)
{
    for (uint32_t edge = schedule->steps[id].first_edge; edge != STEP_NONE;
         edge = schedule->edges[edge].next) {
        const step_id successor = schedule->edges[edge].step;
        Pb__StepInfo *info = successor < listing->count ? listing->steps[successor] : NULL;
        if (info && (!info->n_after || info->after[info->n_after - 1] != id))
            info->after[info->n_after++] = id;
    }
}

int listing_make(struct listing *listing, const Pb__CallQuery *call, const struct call_size *sizes,
                 const struct choice *choice)
{
    struct schedule schedule = {0};
    const int r = build(&schedule, call, sizes, choice);

    if (r == 0) {
        listing->count = MIN(schedule.step_count, LISTED_STEPS_MAX);
        listing->left_out = schedule.step_count - listing->count;
        for (step_id id = 0; id < listing->count; id++)
            listing->steps[id] = describe_step(listing, &schedule, id);
        for (step_id id = 0; id < listing->count; id++)
            add_to_successors(listing, &schedule, id);
    }
    schedule_clear(&schedule);
    return r;
}
