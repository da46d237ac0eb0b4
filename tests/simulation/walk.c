/* Takes a graph's events in order of time. */
#include "tests/simulation/graph.h"

struct queued_event {
    uint64_t time;
    uint32_t place; /* among its node's events */
    event_id id;
};

/* A binary heap of the events that are ready. */
struct event_queue {
    const struct graph *graph;
    struct queued_event *heap;
    size_t count;
    uint64_t *seed;
};

/* At the same time, all nodes take their first steps before any takes its second. */
static bool is_earlier(struct queued_event left, struct queued_event right)
{
    if (left.time != right.time)
        return left.time < right.time;
    return left.place != right.place ? left.place < right.place : left.id < right.id;
}

/* Random delays span many orders of magnitude, so one event may be overtaken by a long chain of others. */
static void event_queue_add(struct event_queue *event_queue, event_id id, uint64_t time)
{
    struct queued_event queued_event = {
        time, id - event_queue->graph->nodes[event_queue->graph->events[id].node].beginning, id};
    size_t at = event_queue->count++;
    if (event_queue->seed)
        queued_event.time += draw(event_queue->seed, 4U << draw(event_queue->seed, 16));

    for (; at > 0 && is_earlier(queued_event, event_queue->heap[(at - 1) / 2]); at = (at - 1) / 2)
        event_queue->heap[at] = event_queue->heap[(at - 1) / 2];
    event_queue->heap[at] = queued_event;
}

static struct queued_event event_queue_take(struct event_queue *event_queue)
{
    struct queued_event *heap = event_queue->heap;
    const struct queued_event first = heap[0], last = heap[--event_queue->count];
    size_t at = 0;

    for (size_t child = 1; child < event_queue->count; at = child, child = 2 * at + 1) {
        child += is_earlier(heap[child + 1], heap[child]);
        if (!is_earlier(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

uint64_t graph_walk(const struct graph *graph, uint64_t *seed, visitor *visit, void *context)
{
    CLEANUP(free) struct queued_event *heap = calloc(graph->event_count, sizeof(*heap));
    CLEANUP(free) uint64_t *ready = calloc(graph->event_count, sizeof(*ready));
    CLEANUP(free) uint32_t *waited = calloc(graph->event_count, sizeof(*waited));
    struct event_queue event_queue = {graph, heap, 0, seed};
    uint32_t left = graph->event_count;
    uint64_t last = 0;

    for (uint32_t node = 0; node < graph->problem->size; node++)
        event_queue_add(&event_queue, graph->nodes[node].beginning, 0);

    for (; event_queue.count; left--) {
        const struct queued_event queued_event = event_queue_take(&event_queue);
        const uint64_t end = visit(context, queued_event.id, queued_event.time);
        last = MAX(last, end);
        for (uint32_t edge = graph->events[queued_event.id].first_edge; edge != STEP_NONE;
             edge = graph->edges[edge].next) {
            const event_id next = graph->edges[edge].step;
            ready[next] = MAX(ready[next], end);
            if (++waited[next] == graph->events[next].waits)
                event_queue_add(&event_queue, next, ready[next]);
        }
    }
    REQUIRE(graph->problem, !left, "%u steps never finish", left);
    return last;
}
