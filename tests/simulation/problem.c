/* One call for the simulator: the contracts of shape.h, written out. */
#include "tests/simulation/problem.h"

#include <inttypes.h>

uint64_t hash_pair(uint64_t left, uint64_t right)
{
    uint64_t bits = (left + 1) * 0x9e3779b97f4a7c15U;
    bits = ((bits ^ bits >> 32) + right) * 0xbf58476d1ce4e5b9U;
    return bits ^ bits >> 29;
}

uint32_t draw(uint64_t *seed, size_t limit)
{
    *seed = hash_pair(*seed, 0);
    return (uint32_t)((*seed >> 32) * limit >> 32);
}

uint32_t next_size(uint32_t size)
{
    return size < 33 ? size + 1 : size < 64 ? 64 : size < 100 ? 100 : size < 1000 ? 1000 : 0;
}

void problem_fail(const struct problem *problem, const char *format, ...)
{
    char what[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof(what), format, arguments);
    va_end(arguments);

    fail_msg("%s by %s: %s (size %u, root %u, radix %u, window %u, runs %u, count %zu of %zu bytes, "
             "padded %zu, blocks %d, seed %" PRIu64 ")",
             collective_name(problem->collective), problem->algorithm->name, what, problem->size,
             problem->root, problem->radix, problem->window, problem->runs, problem->count,
             problem->element_bytes, problem->padded_count, problem->blocks, problem->seed);
}

/* Of a block in a node's BUFFER_DATA. */
static size_t block_bytes(const struct problem *problem, uint32_t node, uint32_t block)
{
    const bool root_only =
        problem->collective == COLLECTIVE_GATHERV || problem->collective == COLLECTIVE_SCATTERV;
    const bool pairs = collectives[problem->collective].family == FAMILY_ALLTOALL;
    uint64_t seed = hash_pair(problem->seed + (pairs ? node : 0), block);

    if (root_only && node != problem->root && node != block)
        return 0;
    if (problem->blocks == BLOCKS_SPARSE && draw(&seed, 2 + problem->size / 8))
        return 0;
    return problem->element_bytes *
           (problem->blocks == BLOCKS_EVEN ? problem->count : draw(&seed, 2 * problem->count + 1));
}

static void lay_blocks(struct view *view, const struct problem *problem, bool pairs)
{
    const uint32_t self = view->shape.self, size = problem->size;
    size_t *bounds = calloc(size + 1, sizeof(*bounds)), *results = calloc(size + 1, sizeof(*results));

    for (uint32_t node = 0; node < size; node++) {
        bounds[node + 1] = bounds[node] + block_bytes(problem, self, node);
        results[node + 1] = results[node] + (pairs && node != self ? block_bytes(problem, node, self) : 0);
    }
    view->shape.bounds = view->bounds = bounds;
    view->result_bounds = results;
    view->shape.result_bounds = pairs ? results : NULL;
    view->shape.padded = pairs ? problem->padded_count * problem->element_bytes : 0;
    view->bytes[BUFFER_DATA] = bounds[size];
    view->bytes[BUFFER_RESULT] = results[size];
}

/* One run for each node in a random order, and then the rest wherever they have no neighbour on their
 * node. */
static void place_runs(uint32_t *nodes, const struct problem *problem)
{
    uint64_t seed = problem->seed;

    for (uint32_t placed = 0; placed < problem->runs;) {
        const uint32_t node = placed < problem->size ? placed : draw(&seed, problem->size);
        const uint32_t at = draw(&seed, placed + 1);
        if ((at > 0 && nodes[at - 1] == node) || (at < placed && nodes[at] == node))
            continue;
        memmove(nodes + at + 1, nodes + at, (placed++ - at) * sizeof(*nodes));
        nodes[at] = node;
    }
}

static void lay_runs(struct view *view, const struct problem *problem)
{
    view->shape.runs = problem->runs;
    view->shape.run_nodes = view->run_nodes = calloc(problem->runs, sizeof(*view->run_nodes));
    place_runs(view->run_nodes, problem);

    for (uint32_t run = 0; run < problem->runs; run++)
        if (view->run_nodes[run] == view->shape.self)
            view->bytes[BUFFER_RESULT] += whole_of(&view->shape).length;
    view->bytes[BUFFER_DATA] = view->bytes[BUFFER_RESULT];
}

void view_open(struct view *view, const struct problem *problem, uint32_t node)
{
    const enum family family = collectives[problem->collective].family;
    *view = (struct view){.shape = {problem->size, node, problem->root, problem->radix, problem->window,
                                    .element_bytes = problem->element_bytes}};

    if (family == FAMILY_GATHER || family == FAMILY_ALLTOALL)
        return lay_blocks(view, problem, family == FAMILY_ALLTOALL);
    view->shape.count = problem->count;
    view->bytes[BUFFER_DATA] = whole_of(&view->shape).length;
    if (family == FAMILY_SCAN)
        lay_runs(view, problem);
}

void view_close(struct view *view)
{
    free(view->bounds);
    free(view->result_bounds);
    free(view->run_nodes);
}

static uint32_t run_parts(const struct shape *shape, enum side side, struct part *parts)
{
    const size_t bytes = whole_of(shape).length;
    uint32_t count = 0;

    for (uint32_t run = 0, own = 0; run < shape->runs; run++) {
        if (shape->run_nodes[run] != shape->self)
            continue;
        const size_t offset = own++ * bytes;
        if (side == INPUT)
            parts[count++] = (struct part){{BUFFER_DATA, offset, bytes}, 0, run, run + 1};
        else if (run > 0)
            parts[count++] = (struct part){{BUFFER_RESULT, offset, bytes}, 0, 0, run};
    }
    return count;
}

/* One of the parts of a buffer that has a block for each node. */
static struct part block_part(const struct shape *shape, enum side side, uint32_t node)
{
    if (side == INPUT)
        return (struct part){block_of(shape, node), node, shape->self, shape->self + 1};
    if (shape->result_bounds && node != shape->self)
        return (struct part){result_of(shape, node), shape->self, node, node + 1};
    return (struct part){block_of(shape, node), node, node, node + 1};
}

uint32_t problem_parts(const struct problem *problem, const struct shape *shape, enum side side,
                       struct part parts[PARTS_MAX])
{
    const struct collective_info *info = &collectives[problem->collective];

    if (info->family == FAMILY_SCAN)
        return run_parts(shape, side, parts);
    if (info->sides[side].who == WHO_ROOT && shape->self != shape->root)
        return 0;
    if (info->sides[side].per_rank) {
        for (uint32_t node = 0; node < shape->size; node++)
            parts[node] = block_part(shape, side, node);
        return shape->size;
    }

    const uint32_t source_node = side == INPUT ? shape->self : shape->root;
    const bool total = side == OUTPUT && info->reduces, vector = info->family == FAMILY_VECTOR;
    parts[0] =
        (struct part){vector ? whole_of(shape) : block_of(shape, shape->self), vector ? 0 : shape->self,
                      total ? 0 : source_node, total ? shape->size : source_node + 1};
    return 1;
}
