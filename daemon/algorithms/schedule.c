/* One node's part in an algorithm, as steps and what each waits for. */
#include "daemon/algorithms/schedule.h"

#include <errno.h>
#include <string.h>

/* Makes room for element `count` of the array that `variable` points to. Capacities are powers of two. */
static bool grow(struct schedule *schedule, void *variable, uint32_t count, size_t element)
{
    void **array = variable;
    if (!schedule->failed && powerof2(count)) {
        void *grown = reallocarray(*array, MAX(2 * (size_t)count, 1), element);
        if (grown)
            *array = grown;
        schedule->failed = !grown;
    }
    return !schedule->failed;
}

static void depend(struct schedule *schedule, step_id step, step_id on)
{
    if (on == STEP_NONE || !grow(schedule, &schedule->edges, schedule->edge_count, sizeof(struct edge)))
        return;
    schedule->edges[schedule->edge_count] = (struct edge){step, schedule->steps[on].first_edge};
    schedule->steps[on].first_edge = schedule->edge_count++;
    schedule->steps[step].waits++;
}

static step_id add(struct schedule *schedule, struct step step, step_id after)
{
    if (!grow(schedule, &schedule->steps, schedule->step_count, sizeof(step)))
        return STEP_NONE;
    const step_id id = schedule->step_count++;
    step.first_edge = STEP_NONE;
    schedule->steps[id] = step;
    depend(schedule, id, after);
    return id;
}

static uint32_t count_messages(const struct schedule *schedule, enum step_kind kind, uint32_t peer)
{
    uint32_t count = 0;
    for (step_id id = 0; id < schedule->step_count; id++)
        count += schedule->steps[id].kind == kind && schedule->steps[id].peer == peer;
    return count;
}

static step_id add_message(struct schedule *schedule, enum step_kind kind, uint32_t peer, struct span span,
                           step_id after)
{
    const uint32_t ordinal = count_messages(schedule, kind, peer);
    return add(schedule, (struct step){.kind = kind, .span = span, .peer = peer, .ordinal = ordinal}, after);
}

struct span schedule_scratch(struct schedule *schedule, size_t length)
{
    const struct span span = {BUFFER_SCRATCH, schedule->scratch_bytes, length};
    schedule->scratch_bytes += roundup(length, 64);
    return span;
}

step_id schedule_send(struct schedule *schedule, uint32_t peer, struct span span, step_id after)
{
    return add_message(schedule, STEP_SEND, peer, span, after);
}

step_id schedule_receive(struct schedule *schedule, uint32_t peer, struct span span)
{
    return add_message(schedule, STEP_RECEIVE, peer, span, STEP_NONE);
}

step_id schedule_reduce(struct schedule *schedule, struct span out, const struct span *sources,
                        uint32_t count, step_id after)
{
    const uint32_t first = schedule->source_count;
    for (uint32_t i = 0; i < count; i++)
        if (grow(schedule, &schedule->sources, schedule->source_count, sizeof(*sources)))
            schedule->sources[schedule->source_count++] = sources[i];

    const struct step step = {.kind = STEP_REDUCE, .span = out, .first_source = first, .source_count = count};
    return add(schedule, step, after);
}

step_id schedule_join(struct schedule *schedule, step_id first, step_id after)
{
    const step_id join = add(schedule, (struct step){.kind = STEP_JOIN}, after);
    for (step_id id = first; id < join && !schedule->failed; id++)
        depend(schedule, join, id);
    return join;
}

/* Flow control. A node that hears from every node that it sends to cannot finish a run before they have
 * all begun it, which bounds how far ahead it can be. Where the data flows only one way, an empty message
 * goes the other way as the credit. */
static void add_credits(struct schedule *schedule)
{
    const struct span nothing = {BUFFER_DATA, 0, 0};

    for (step_id id = 0; id < schedule->step_count; id++) {
        const struct step step = schedule->steps[id];
        if (step.kind == STEP_SEND && !count_messages(schedule, STEP_RECEIVE, step.peer))
            schedule_receive(schedule, step.peer, nothing);
        if (step.kind == STEP_RECEIVE && !count_messages(schedule, STEP_SEND, step.peer))
            schedule_send(schedule, step.peer, nothing, STEP_NONE);
    }
}

int schedule_build(struct schedule *schedule, algorithm *build, const struct shape *shape)
{
    schedule_clear(schedule);
    build(schedule, shape);
    add_credits(schedule);
    return schedule->failed ? -ENOMEM : 0;
}

void schedule_clear(struct schedule *schedule)
{
    free(schedule->steps);
    free(schedule->edges);
    free(schedule->sources);
    *schedule = (struct schedule){0};
}

step_id schedule_match(const struct schedule *schedule, uint32_t peer, uint32_t ordinal)
{
    for (step_id id = 0; id < schedule->step_count; id++) {
        const struct step *step = &schedule->steps[id];
        if (step->kind == STEP_RECEIVE && step->peer == peer && step->ordinal == ordinal)
            return id;
    }
    return STEP_NONE;
}
