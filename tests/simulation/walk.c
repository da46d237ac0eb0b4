/* Takes a graph's events in order of time. */
#include "tests/simulation/graph.h"

struct due {
    uint64_t time;
    uint32_t place; /* among its node's events */
    event_id id;
};

/* A binary heap of the events that are ready. */
struct agenda {
    const struct graph *graph;
    struct due *heap;
    size_t count;
    uint64_t *seed;
};

/* At the same time, all nodes take their first steps before any takes its second. */
static bool sooner(struct due left, struct due right)
{
    if (left.time != right.time)
        return left.time < right.time;
    return left.place != right.place ? left.place < right.place : left.id < right.id;
}

/* Random delays span many orders of magnitude, so one event may be overtaken by a long chain of others. */
static void agenda_add(struct agenda *agenda, event_id id, uint64_t time)
{
    struct due due = {time, id - agenda->graph->nodes[agenda->graph->events[id].node].beginning, id};
    size_t at = agenda->count++;
    if (agenda->seed)
        due.time += draw(agenda->seed, 4U << draw(agenda->seed, 16));

    for (; at > 0 && sooner(due, agenda->heap[(at - 1) / 2]); at = (at - 1) / 2)
        agenda->heap[at] = agenda->heap[(at - 1) / 2];
    agenda->heap[at] = due;
}

static struct due agenda_take(struct agenda *agenda)
{
    struct due *heap = agenda->heap;
    const struct due first = heap[0], last = heap[--agenda->count];
    size_t at = 0;

    for (size_t child = 1; child < agenda->count; at = child, child = 2 * at + 1) {
        child += sooner(heap[child + 1], heap[child]);
        if (!sooner(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

uint64_t graph_walk(const struct graph *graph, uint64_t *seed, visitor *visit, void *context)
{
    CLEANUP(free) struct due *heap = calloc(graph->event_count, sizeof(*heap));
    CLEANUP(free) uint64_t *ready = calloc(graph->event_count, sizeof(*ready));
    CLEANUP(free) uint32_t *waited = calloc(graph->event_count, sizeof(*waited));
    struct agenda agenda = {graph, heap, 0, seed};
    uint32_t left = graph->event_count;
    uint64_t last = 0;

    for (uint32_t node = 0; node < graph->problem->size; node++)
        agenda_add(&agenda, graph->nodes[node].beginning, 0);

    for (; agenda.count; left--) {
        const struct due due = agenda_take(&agenda);
        const uint64_t end = visit(context, due.id, due.time);
        last = MAX(last, end);
        for (uint32_t edge = graph->events[due.id].first_edge; edge != STEP_NONE;
             edge = graph->edges[edge].next) {
            const event_id next = graph->edges[edge].step;
            ready[next] = MAX(ready[next], end);
            if (++waited[next] == graph->events[next].waits)
                agenda_add(&agenda, next, ready[next]);
        }
    }
    REQUIRE(graph->problem, !left, "%u steps never finish", left);
    return last;
}
