/* Measures what a graph costs, by walking it with a different clock for each figure. */
#include "tests/simulation/simulator.h"

/* One direction of a node's link. */
struct port {
    uint64_t messages, bytes, free_at;
};

struct estimator {
    const struct graph *graph;
    struct port *in, *out; /* by node */
};

static bool is_counted(const struct step *step)
{
    return step && step_has_peer(step) && !step->credit;
}

static uint64_t in_rounds(void *context, event_id id, uint64_t now)
{
    const struct step *step = ((const struct estimator *)context)->graph->events[id].step;
    return now + (is_counted(step) && step_starts(step));
}

static uint64_t in_bytes(void *context, event_id id, uint64_t now)
{
    const struct step *step = ((const struct estimator *)context)->graph->events[id].step;
    return now + (is_counted(step) && step_starts(step) ? step->span.length : 0);
}

/* The start of a transfer uses the port that the data leaves by, and its far end the one that it enters
 * by. */
static struct port *port_of(const struct estimator *estimator, const struct event *event)
{
    const struct step *step = event->step;
    const bool fetched =
        step->kind == STEP_GET || estimator->graph->events[event->partner].step->kind == STEP_GET;
    return (step_starts(step) ? estimator->out : estimator->in) + (fetched ? step->peer : event->node);
}

static uint64_t through_ports(void *context, event_id id, uint64_t now)
{
    const struct estimator *estimator = context;
    const struct event *event = &estimator->graph->events[id];
    if (!is_counted(event->step))
        return now;

    struct port *port = port_of(estimator, event);
    const size_t bytes = event->step->span.length;
    port->messages++;
    port->bytes += bytes;
    if (!bytes)
        return now;
    port->free_at = MAX(port->free_at + bytes, in_bytes(context, id, now));
    return port->free_at;
}

static double worked_by(const struct schedule *schedule)
{
    size_t bytes = 0;
    for (uint32_t i = 0; i < schedule->source_count; i++)
        bytes += schedule->sources[i].length;
    return (double)bytes;
}

struct measurement measure(const struct graph *graph)
{
    const size_t size = graph->problem->size;
    CLEANUP(free) struct port *ports = calloc(2 * size, sizeof(*ports));
    struct estimator estimator = {graph, ports, ports + size};
    struct measurement found = {
        .cost.rounds = (double)graph_walk(graph, NULL, in_rounds, &estimator),
        .cost.path = (double)graph_walk(graph, NULL, in_bytes, &estimator),
        .duration = (double)graph_walk(graph, NULL, through_ports, &estimator),
    };

    for (const struct port *port = ports; port < ports + 2 * size; port++) {
        found.cost.messages = MAX(found.cost.messages, (double)port->messages);
        found.cost.bytes = MAX(found.cost.bytes, (double)port->bytes);
    }
    for (const struct graph_node *node = graph->nodes; node < graph->nodes + size; node++) {
        found.cost.worked = MAX(found.cost.worked, worked_by(&node->schedule));
        found.scratch = MAX(found.scratch, (double)node->schedule.scratch_bytes);
    }
    return found;
}
