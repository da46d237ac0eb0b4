/* Every node's real schedule, joined into one graph of events.
 *
 * A node's beginning fills its BUFFER_DATA, and comes before all of its steps but the receives. A send reads
 * its span; its receive lands at any time after that, and the sender does not wait for it. A put or get comes
 * after whatever either end waits for, and its expose ends after it. */
#pragma once

#include "tests/simulation/problem.h"

typedef uint32_t event_id;

struct event {
    const struct step *step; /* NULL for a beginning */
    uint32_t node;
    event_id partner; /* the other end of a transfer */
    uint32_t waits;
    uint32_t first_edge; /* of the events that come after it, or STEP_NONE */
};

struct graph_node {
    struct view view;
    struct schedule schedule;
    event_id beginning; /* its steps follow */
};

struct graph {
    const struct problem *problem;
    struct graph_node *nodes;
    struct event *events;
    struct edge *edges;
    uint32_t event_count, edge_count;
};

/* Fails the test on a span out of bounds, a transfer with no match at the other end, or a node that does not
 * hear from one that it sends to. */
void graph_open(struct graph *graph, const struct problem *problem);
void graph_close(struct graph *graph);

/* Takes an event at time `now`, and returns when it ends. */
typedef uint64_t visitor(void *context, event_id id, uint64_t now);

/* Visits the events in order of time: each as soon as it is ready or, with a seed, a random time later.
 * Returns when the last ends. Fails the test on a deadlock. */
uint64_t graph_walk(const struct graph *graph, uint64_t *seed, visitor *visit, void *context);

/* Whether a step begins a transfer, rather than being the far end of one. */
static inline bool step_starts(const struct step *step)
{
    return step->kind == STEP_SEND || step->kind == STEP_PUT || step->kind == STEP_GET;
}

static inline const struct span *sources_of(const struct graph *graph, const struct event *event)
{
    return &graph->nodes[event->node].schedule.sources[event->step->first_source];
}
