/* Every node's real schedule, joined into one graph of events. */
#include "tests/simulation/graph.h"

static void check_span(const struct graph *graph, uint32_t node, struct span span)
{
    const size_t bytes = graph->nodes[node].view.bytes[span.buffer], element = graph->problem->element_bytes;

    REQUIRE(graph->problem, span.offset <= bytes && span.length <= bytes - span.offset,
            "node %u goes past the end of buffer %d", node, span.buffer);
    REQUIRE(graph->problem,
            span.length % element == 0 && (span.buffer == BUFFER_SCRATCH || span.offset % element == 0),
            "node %u splits an element", node);
}

static void check_spans(const struct graph *graph, const struct event *event)
{
    const struct step *step = event->step;

    check_span(graph, event->node, step->span);
    for (uint32_t i = 0; i < step->source_count; i++) {
        const struct span source = sources_of(graph, event)[i];
        check_span(graph, event->node, source);
        REQUIRE(graph->problem,
                step->kind == STEP_REDUCE ? source.length == step->span.length
                                          : source.length <= step->span.length / step->source_count,
                "node %u has a source that does not fit", event->node);
    }
}

static event_id find_partner(const struct graph *graph, const struct event *event)
{
    static const enum way other_end[] = {[STEP_SEND] = WAY_RECEIVE,
                                         [STEP_RECEIVE] = WAY_SEND,
                                         [STEP_EXPOSE] = WAY_ACCESS,
                                         [STEP_PUT] = WAY_EXPOSE,
                                         [STEP_GET] = WAY_EXPOSE};
    const struct problem *problem = graph->problem;
    const struct step *step = event->step;
    const uint32_t self = event->node;

    REQUIRE(problem, step->peer < problem->size && step->peer != self, "node %u has a bad peer", self);
    const struct graph_node *peer = &graph->nodes[step->peer];
    const step_id match = schedule_match(&peer->schedule, other_end[step->kind], self, step->ordinal);
    REQUIRE(problem, match != STEP_NONE, "node %u is not met by node %u", self, step->peer);

    const struct step *other = &peer->schedule.steps[match];
    REQUIRE(problem, other->span.length == step->span.length && other->credit == step->credit,
            "nodes %u and %u disagree about a transfer", self, step->peer);
    REQUIRE(problem,
            step->kind != STEP_SEND ||
                schedule_match(&graph->nodes[self].schedule, WAY_RECEIVE, step->peer, 0) != STEP_NONE,
            "node %u sends to node %u and does not hear from it", self, step->peer);
    return peer->beginning + 1 + match;
}

static void add_edge(struct graph *graph, event_id before, event_id after)
{
    graph->edges[graph->edge_count] = (struct edge){after, graph->events[before].first_edge};
    graph->events[before].first_edge = graph->edge_count++;
    graph->events[after].waits++;
}

/* What an expose waits for holds up its put or get. */
static event_id start_of(const struct graph *graph, event_id id)
{
    return graph->events[id].step->kind == STEP_EXPOSE ? graph->events[id].partner : id;
}

static void add_edges(struct graph *graph, event_id id)
{
    const struct event *event = &graph->events[id];
    const struct graph_node *node = &graph->nodes[event->node];
    const struct edge *edges = node->schedule.edges;

    if (event->step->kind != STEP_RECEIVE)
        add_edge(graph, node->beginning, start_of(graph, id));
    else
        REQUIRE(graph->problem, !event->step->waits, "node %u has a receive that waits", event->node);
    if (step_starts(event->step))
        add_edge(graph, id, event->partner);
    for (uint32_t edge = event->step->first_edge; edge != STEP_NONE; edge = edges[edge].next) {
        REQUIRE(graph->problem,
                edges[edge].next == STEP_NONE || edges[edge].step <= edges[edges[edge].next].step,
                "node %u releases steps out of their order", event->node);
        add_edge(graph, id, start_of(graph, node->beginning + 1 + edges[edge].step));
    }
}

static void add_events(struct graph *graph, uint32_t index)
{
    const struct graph_node *node = &graph->nodes[index];
    struct event *event = &graph->events[node->beginning];

    *event = (struct event){.node = index, .first_edge = STEP_NONE};
    for (step_id step = 0; step < node->schedule.step_count; step++) {
        *++event = (struct event){&node->schedule.steps[step], index, .first_edge = STEP_NONE};
        check_spans(graph, event);
        if (step_has_peer(event->step))
            event->partner = find_partner(graph, event);
    }
}

void graph_open(struct graph *graph, const struct problem *problem)
{
    size_t edges = 0;
    *graph = (struct graph){problem, .nodes = calloc(problem->size, sizeof(*graph->nodes))};

    for (uint32_t index = 0; index < problem->size; index++) {
        struct graph_node *node = &graph->nodes[index];
        view_open(&node->view, problem, index);
        assert_int_equal(schedule_build(&node->schedule, problem->algorithm->build, &node->view.shape), 0);
        node->view.bytes[BUFFER_SCRATCH] = node->schedule.scratch_bytes;
        node->beginning = graph->event_count;
        graph->event_count += 1 + node->schedule.step_count;
        edges += node->schedule.edge_count;
    }

    graph->events = calloc(graph->event_count, sizeof(*graph->events));
    graph->edges = calloc(edges + 2 * (size_t)graph->event_count, sizeof(*graph->edges));
    for (uint32_t index = 0; index < problem->size; index++)
        add_events(graph, index);
    for (event_id id = 0; id < graph->event_count; id++)
        if (graph->events[id].step)
            add_edges(graph, id);
}

void graph_close(struct graph *graph)
{
    for (struct graph_node *node = graph->nodes; node < graph->nodes + graph->problem->size; node++) {
        view_close(&node->view);
        schedule_clear(&node->schedule);
    }
    free(graph->nodes);
    free(graph->events);
    free(graph->edges);
}
