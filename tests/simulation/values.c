/* Runs a graph on values that remember where they came from. */
#include "tests/simulation/simulator.h"

/* One for each element, whatever its size. */
struct value {
    uint32_t position; /* identifies its block and its index there; 0 if nothing was put here */
    uint32_t origins; /* the sum of a random weight for each contribution */
    uint32_t order;
    uint16_t first, end; /* the contributions; `end` is 0 unless they were combined in ascending order */
};

struct simulation {
    const struct graph *graph;
    struct value *(*buffers)[BUFFER_COUNT];
    struct value **packets; /* by the event that receives them */
};

static size_t count_of(const struct simulation *simulation, struct span span)
{
    return span.length / simulation->graph->problem->element_bytes;
}

static struct value *values_of(const struct simulation *simulation, uint32_t node, struct span span)
{
    return simulation->buffers[node][span.buffer] + span.offset / simulation->graph->problem->element_bytes;
}

/* The weights are differences, so that those of adjacent origins add up to one too. */
static struct value value_in(const struct part *part, size_t index)
{
    return (struct value){(uint32_t)(1 + index * PARTS_MAX + part->block),
                          (uint32_t)(hash_pair(part->end, 0) - hash_pair(part->first, 0)), part->first,
                          (uint16_t)part->first, (uint16_t)part->end};
}

static void fill(const struct simulation *simulation, uint32_t node)
{
    struct part parts[PARTS_MAX];
    const uint32_t count =
        problem_parts(simulation->graph->problem, &simulation->graph->nodes[node].view.shape, INPUT, parts);

    for (const struct part *part = parts; part < parts + count; part++)
        for (size_t i = 0; i < count_of(simulation, part->span); i++)
            values_of(simulation, node, part->span)[i] = value_in(part, i);
}

static struct value add(struct value left, struct value right)
{
    return (struct value){left.position == right.position ? left.position : 0, left.origins + right.origins,
                          (uint32_t)hash_pair(left.order, right.order), left.first,
                          left.end && left.end == right.first ? right.end : 0};
}

static void reduce(const struct simulation *simulation, const struct event *event)
{
    const struct span *sources = sources_of(simulation->graph, event);

    for (size_t i = 0; i < count_of(simulation, event->step->span); i++) {
        struct value total = values_of(simulation, event->node, sources[0])[i];
        for (uint32_t source = 1; source < event->step->source_count; source++)
            total = add(total, values_of(simulation, event->node, sources[source])[i]);
        values_of(simulation, event->node, event->step->span)[i] = total;
    }
}

static void move(const struct simulation *simulation, struct value *to, const struct value *from,
                 struct span span)
{
    memcpy(to, from, count_of(simulation, span) * sizeof(*to));
}

static void copy(const struct simulation *simulation, const struct event *event)
{
    const struct step *step = event->step;
    const struct span *sources = sources_of(simulation->graph, event);
    struct value *out = values_of(simulation, event->node, step->span);

    for (uint32_t i = 0; i < step->source_count;
         i++, out += count_of(simulation, step->span) / step->source_count)
        move(simulation, out, values_of(simulation, event->node, sources[i]), sources[i]);
}

static void transfer(const struct simulation *simulation, event_id id)
{
    const struct event *event = &simulation->graph->events[id],
                       *partner = &simulation->graph->events[event->partner];
    const struct span span = event->step->span;
    struct value *here = values_of(simulation, event->node, span);
    struct value *there = values_of(simulation, partner->node, partner->step->span);

    if (event->step->kind == STEP_SEND) {
        simulation->packets[event->partner] = calloc(count_of(simulation, span) + 1, sizeof(*here));
        move(simulation, simulation->packets[event->partner], here, span);
    } else if (event->step->kind == STEP_RECEIVE) {
        move(simulation, here, simulation->packets[id], span);
        free(simulation->packets[id]);
    } else if (event->step->kind == STEP_PUT) {
        move(simulation, there, here, span);
    } else if (event->step->kind == STEP_GET) {
        move(simulation, here, there, span);
    }
}

static uint64_t take(void *context, event_id id, uint64_t now)
{
    const struct simulation *simulation = context;
    const struct event *event = &simulation->graph->events[id];

    if (!event->step)
        fill(simulation, event->node);
    else if (step_has_peer(event->step))
        transfer(simulation, id);
    else if (event->step->kind == STEP_REDUCE)
        reduce(simulation, event);
    else if (event->step->kind == STEP_COPY)
        copy(simulation, event);
    return now;
}

/* Returns a hash of the order in which the node's results were combined. */
static uint64_t check_results(const struct simulation *simulation, uint32_t node, bool *ascending)
{
    const struct problem *problem = simulation->graph->problem;
    struct part parts[PARTS_MAX];
    const uint32_t count = problem_parts(problem, &simulation->graph->nodes[node].view.shape, OUTPUT, parts);
    uint64_t order = 0;

    for (const struct part *part = parts; part < parts + count; part++) {
        for (size_t i = 0; i < count_of(simulation, part->span); i++) {
            const struct value found = values_of(simulation, node, part->span)[i], wanted = value_in(part, i);
            REQUIRE(problem, found.position == wanted.position && found.origins == wanted.origins,
                    "node %u has the wrong %s in element %zu of part %td", node,
                    found.position == wanted.position ? "contributions" : "position", i, part - parts);
            *ascending &= found.end == wanted.end;
            order = hash_pair(order, found.order);
        }
    }
    return order;
}

struct ordering simulate(const struct graph *graph, uint64_t *seed)
{
    const uint32_t size = graph->problem->size;
    struct simulation simulation = {graph, calloc(size, sizeof(*simulation.buffers)),
                                    calloc(graph->event_count, sizeof(*simulation.packets))};
    struct ordering outcome = {.alike = true, .ascending = true};
    uint64_t first_order = 0;

    for (uint32_t node = 0; node < size; node++)
        for (int buffer = 0; buffer < BUFFER_COUNT; buffer++)
            simulation.buffers[node][buffer] =
                calloc(graph->nodes[node].view.bytes[buffer] / graph->problem->element_bytes + 1,
                       sizeof(struct value));
    graph_walk(graph, seed, take, &simulation);

    for (uint32_t node = 0; node < size; node++) {
        const uint64_t order = check_results(&simulation, node, &outcome.ascending);
        first_order = node ? first_order : order;
        outcome.alike &= order == first_order;
        outcome.order = hash_pair(outcome.order, order);
        for (int buffer = 0; buffer < BUFFER_COUNT; buffer++)
            free(simulation.buffers[node][buffer]);
    }
    free(simulation.buffers);
    free(simulation.packets);
    return outcome;
}
