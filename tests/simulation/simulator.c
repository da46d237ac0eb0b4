/* Runs every node's real schedule in one process, taking steps in a seeded random order. */
#include "tests/simulation/simulator.h"

#include "daemon/algorithms/knomial.h"
#include "tests/harness/reference.h"
#include "tests/harness/testing.h"

struct node {
    struct schedule schedule;
    uint8_t *buffers[BUFFER_COUNT];
    size_t sizes[BUFFER_COUNT];
    uint32_t *waits;
    uint32_t unfinished;
    size_t bytes_sent;
};

/* A send lands at some time after it is ready, and its sender hears of that at some later time. */
struct move {
    uint32_t node;
    step_id step;
    bool landed;
};

struct world {
    struct node *nodes;
    struct move *moves;
    size_t move_count;
};

static struct stretch *elements(const struct node *node, struct span span)
{
    assert_true(span.offset + span.length <= node->sizes[span.buffer]);
    return (struct stretch *)(node->buffers[span.buffer] + span.offset);
}

static void finish(struct world *world, uint32_t index, step_id step)
{
    struct node *node = &world->nodes[index];
    const struct edge *edges = node->schedule.edges;

    node->unfinished--;
    for (uint32_t edge = node->schedule.steps[step].first_edge; edge != STEP_NONE; edge = edges[edge].next)
        if (--node->waits[edges[edge].step] == 0)
            world->moves[world->move_count++] = (struct move){index, edges[edge].step, false};
}

static void land(struct world *world, uint32_t sender, const struct step *send)
{
    const struct node *peer = &world->nodes[send->peer];
    const step_id receive = schedule_match(&peer->schedule, WAY_RECEIVE, sender, send->ordinal);
    assert_int_not_equal(receive, STEP_NONE);
    assert_int_equal(peer->schedule.steps[receive].span.length, send->span.length);

    memcpy(elements(peer, peer->schedule.steps[receive].span), elements(&world->nodes[sender], send->span),
           send->span.length);
    world->nodes[sender].bytes_sent += send->span.length;
    finish(world, send->peer, receive);
}

static void add_up(const struct node *node, const struct step *step)
{
    const struct span *sources = node->schedule.sources + step->first_source;
    for (size_t i = 0; i < step->span.length / sizeof(struct stretch); i++) {
        struct stretch total = elements(node, sources[0])[i];
        for (uint32_t source = 1; source < step->source_count; source++) {
            assert_int_equal(sources[source].length, step->span.length);
            assert_int_equal(elements(node, sources[source])[i].first, total.end);
            total.end = elements(node, sources[source])[i].end;
        }
        elements(node, step->span)[i] = total;
    }
}

static void make_move(struct world *world, struct move move)
{
    const struct step *step = &world->nodes[move.node].schedule.steps[move.step];

    if (step->kind == STEP_SEND && !move.landed) {
        land(world, move.node, step);
        world->moves[world->move_count++] = (struct move){move.node, move.step, true};
        return;
    }
    if (step->kind == STEP_REDUCE)
        add_up(&world->nodes[move.node], step);
    finish(world, move.node, move.step);
}

/* Failure is heard of through neighbours, and flow control needs a message back from each receiver. */
static void check_peers(const struct schedule *schedule, const struct shape *shape)
{
    const struct knomial knomial = knomial_of(shape->size, shape->radix, shape->self);
    uint32_t neighbours[NEIGHBOURS_MAX];
    const uint32_t count = knomial_neighbours(&knomial, neighbours);

    for (const struct step *step = schedule->steps; step < schedule->steps + schedule->step_count; step++) {
        uint32_t i = 0;
        while (i < count && neighbours[i] != step->peer)
            i++;
        assert_true(step->kind != STEP_SEND ||
                    (i < count && schedule_match(schedule, WAY_RECEIVE, step->peer, 0) != STEP_NONE));
    }
}

static void node_open(struct node *node, builder *build, const struct shape *shape)
{
    assert_int_equal(schedule_build(&node->schedule, build, shape), 0);
    if (node->schedule.step_count)
        check_peers(&node->schedule, shape);

    node->sizes[BUFFER_DATA] = shape->count * shape->element_bytes;
    node->sizes[BUFFER_SCRATCH] = node->schedule.scratch_bytes;
    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++)
        node->buffers[buffer] = calloc(node->sizes[buffer] + 1, 1);
    for (size_t i = 0; i < shape->count; i++)
        ((struct stretch *)node->buffers[BUFFER_DATA])[i] = (struct stretch){shape->self, shape->self + 1};

    node->unfinished = node->schedule.step_count;
    node->waits = calloc(node->unfinished + 1, sizeof(*node->waits));
    for (step_id step = 0; step < node->unfinished; step++)
        node->waits[step] = node->schedule.steps[step].waits;
}

static void node_close(struct node *node, size_t count, struct stretch expected)
{
    assert_int_equal(node->unfinished, 0);
    for (size_t i = 0; i < count; i++)
        assert_memory_equal((struct stretch *)node->buffers[BUFFER_DATA] + i, &expected, sizeof(expected));

    schedule_clear(&node->schedule);
    free(node->buffers[BUFFER_DATA]);
    free(node->buffers[BUFFER_SCRATCH]);
    free(node->waits);
}

struct traffic simulate(builder *build, struct shape shape, struct stretch expected, uint64_t *seed)
{
    struct world world = {.nodes = calloc(shape.size, sizeof(*world.nodes))};
    size_t steps = 1;
    shape.element_bytes = sizeof(struct stretch);
    for (shape.self = 0; shape.self < shape.size; shape.self++) {
        node_open(&world.nodes[shape.self], build, &shape);
        steps += world.nodes[shape.self].unfinished;
    }

    world.moves = calloc(steps, sizeof(*world.moves));
    for (uint32_t index = 0; index < shape.size; index++)
        for (step_id step = 0; step < world.nodes[index].unfinished; step++)
            if (!world.nodes[index].waits[step] &&
                world.nodes[index].schedule.steps[step].kind != STEP_RECEIVE)
                world.moves[world.move_count++] = (struct move){index, step, false};

    while (world.move_count) {
        struct move *drawn = &world.moves[random_next(seed) % world.move_count];
        const struct move move = *drawn;
        *drawn = world.moves[--world.move_count];
        make_move(&world, move);
    }

    struct traffic traffic = {0};
    for (struct node *node = world.nodes; node < world.nodes + shape.size; node++) {
        traffic.most_bytes_sent = MAX(traffic.most_bytes_sent, node->bytes_sent);
        traffic.most_scratch_bytes = MAX(traffic.most_scratch_bytes, node->sizes[BUFFER_SCRATCH]);
        node_close(node, shape.count, expected);
    }
    free(world.moves);
    free(world.nodes);
    return traffic;
}
