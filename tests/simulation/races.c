/* Finds races in any order of events, by working out which events must come before which. */
#include "tests/simulation/simulator.h"

/* For each event, a bit for each that must come before it. */
struct causes {
    const struct graph *graph;
    uint64_t *bits;
    size_t words;
};

struct use {
    struct span span;
    event_id id;
    bool writes;
};

static uint64_t pass_on(void *context, event_id id, uint64_t now)
{
    const struct causes *causes = context;
    const struct graph *graph = causes->graph;
    const size_t words = causes->words;
    const uint64_t *own = causes->bits + id * words;

    for (uint32_t edge = graph->events[id].first_edge; edge != STEP_NONE; edge = graph->edges[edge].next) {
        uint64_t *next = causes->bits + graph->edges[edge].step * words;
        for (size_t word = 0; word < words; word++)
            next[word] |= own[word];
        next[id / 64] |= 1ULL << id % 64;
    }
    return now;
}

static bool comes_before(const struct causes *causes, event_id before, event_id after)
{
    return causes->bits[after * causes->words + before / 64] >> before % 64 & 1;
}

/* An exposed span is used at the moment of the put or get. */
static struct use use_of_span(const struct graph *graph, event_id id)
{
    const struct event *event = &graph->events[id];
    const struct step *step = event->step;

    if (step->kind == STEP_EXPOSE)
        return (struct use){step->span, event->partner, graph->events[event->partner].step->kind == STEP_PUT};
    return (struct use){step->span, id, step->kind != STEP_SEND && step->kind != STEP_PUT};
}

/* Of one node's buffers. */
static size_t list_uses(const struct graph *graph, const struct graph_node *node, struct use *uses)
{
    struct part parts[PARTS_MAX];
    size_t count = problem_parts(graph->problem, &node->view.shape, INPUT, parts);

    for (size_t i = 0; i < count; i++)
        uses[i] = (struct use){parts[i].span, node->beginning, true};
    for (event_id id = node->beginning + 1; id <= node->beginning + node->schedule.step_count; id++) {
        const struct event *event = &graph->events[id];
        uses[count++] = use_of_span(graph, id);
        for (uint32_t i = 0; i < event->step->source_count; i++)
            uses[count++] = (struct use){sources_of(graph, event)[i], id, false};
    }
    return count;
}

static bool overlap(struct span left, struct span right)
{
    return left.buffer == right.buffer &&
           MAX(left.offset, right.offset) < MIN(left.offset + left.length, right.offset + right.length);
}

/* Within one step, only a reduce may write to a source, and then only to the very same span. */
static bool in_order(const struct causes *causes, const struct use *left, const struct use *right)
{
    if (left->id == right->id)
        return causes->graph->events[left->id].step->kind == STEP_REDUCE &&
               left->span.offset == right->span.offset;
    return comes_before(causes, left->id, right->id) || comes_before(causes, right->id, left->id);
}

/* The executor never stores a message that it reduces on arrival, so no other step may read it. And it may
 * put a final write in a rank's output, so no step may overwrite that. */
static void check_shortcuts(const struct causes *causes, const struct graph_node *node,
                            const struct use *write, const struct use *other)
{
    const struct graph *graph = causes->graph;
    const struct step *step = graph->events[write->id].step;
    if (write->id == node->beginning || !comes_before(causes, write->id, other->id))
        return;

    REQUIRE(graph->problem, !step->final || !other->writes, "a final write is overwritten");
    REQUIRE(graph->problem,
            step->reduced_by == STEP_NONE || other->id == node->beginning + 1 + step->reduced_by,
            "a message that is reduced on arrival has another use");
}

static void check_node(const struct causes *causes, uint32_t index)
{
    const struct graph *graph = causes->graph;
    const struct graph_node *node = &graph->nodes[index];
    const size_t most = PARTS_MAX + node->schedule.step_count + node->schedule.source_count;
    CLEANUP(free) struct use *uses = malloc(most * sizeof(*uses));
    const struct use *end = uses + list_uses(graph, node, uses);

    for (const struct use *write = uses; write < end; write++) {
        for (const struct use *other = uses; write->writes && write->span.length && other < end; other++) {
            if (other == write || !overlap(write->span, other->span))
                continue;
            REQUIRE(graph->problem, in_order(causes, write, other),
                    "on node %u, a write to offset %zu of buffer %d races with %s", index, other->span.offset,
                    other->span.buffer, write->id == node->beginning ? "the filling of it" : "another step");
            check_shortcuts(causes, node, write, other);
        }
    }
}

void check_races(const struct graph *graph)
{
    const size_t words = howmany(graph->event_count, 64);
    CLEANUP(free) uint64_t *bits = calloc(graph->event_count * words, sizeof(*bits));
    struct causes causes = {graph, bits, words};

    graph_walk(graph, NULL, pass_on, &causes);
    for (uint32_t node = 0; node < graph->problem->size; node++)
        check_node(&causes, node);
}
