/* Builds a schedule's dependency graph, and matches packets to its steps. */
#include "daemon/algorithms/patterns/schedule.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

_Static_assert((int)STEP_RECEIVE == WAY_RECEIVE && (int)STEP_EXPOSE == WAY_EXPOSE &&
                   (int)STEP_PUT == WAY_ACCESS,
               "a step's kind gives its way");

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

step_id schedule_also_after(struct schedule *schedule, step_id step, step_id after)
{
    if (after != STEP_NONE && grow(schedule, &schedule->edges, schedule->edge_count, sizeof(struct edge))) {
        schedule->edges[schedule->edge_count] = (struct edge){step, schedule->steps[after].first_edge};
        schedule->steps[after].first_edge = schedule->edge_count++;
        schedule->steps[step].waits++;
    }
    return step;
}

static step_id add(struct schedule *schedule, struct step step, step_id after)
{
    if (!grow(schedule, &schedule->steps, schedule->step_count, sizeof(step)))
        return STEP_NONE;
    step.first_edge = step.reduced_by = STEP_NONE;
    step.first_source = schedule->source_count;
    schedule->steps[schedule->step_count] = step;
    return schedule_also_after(schedule, schedule->step_count++, after);
}

struct span schedule_scratch(struct schedule *schedule, size_t length)
{
    const struct span span = {BUFFER_SCRATCH, schedule->scratch_bytes, length};
    schedule->scratch_bytes += roundup(length, 64);
    return span;
}

step_id schedule_transfer(struct schedule *schedule, enum step_kind kind, uint32_t peer, struct span span,
                          step_id after)
{
    const step_id id = add(schedule, (struct step){.kind = kind, .span = span, .peer = peer},
                           kind == STEP_RECEIVE ? STEP_NONE : after);
    const enum way way = kind == STEP_GET ? WAY_ACCESS : (enum way)kind;
    if (grow(schedule, &schedule->contacts, schedule->contact_count, sizeof(struct contact)))
        schedule->contacts[schedule->contact_count++] = (struct contact){peer, way, id};
    return id;
}

step_id schedule_send(struct schedule *schedule, uint32_t peer, struct span span, step_id after)
{
    return schedule_transfer(schedule, STEP_SEND, peer, span, after);
}

step_id schedule_receive(struct schedule *schedule, uint32_t peer, struct span span)
{
    return schedule_transfer(schedule, STEP_RECEIVE, peer, span, STEP_NONE);
}

void schedule_add_source(struct schedule *schedule, struct span source)
{
    if (grow(schedule, &schedule->sources, schedule->source_count, sizeof(source))) {
        assert(schedule->step_count > 0);
        schedule->sources[schedule->source_count++] = source;
        schedule->steps[schedule->step_count - 1].source_count++;
    }
}

static step_id add_work(struct schedule *schedule, struct step step, const struct span *sources,
                        uint32_t count, step_id after)
{
    const step_id id = add(schedule, step, after);
    for (uint32_t i = 0; i < count; i++)
        schedule_add_source(schedule, sources[i]);
    return id;
}

step_id schedule_reduce(struct schedule *schedule, struct span out, const struct span *sources,
                        uint32_t count, step_id after)
{
    return add_work(schedule, (struct step){.kind = STEP_REDUCE, .span = out}, sources, count, after);
}

step_id schedule_copy(struct schedule *schedule, struct span out, const struct span *sources, uint32_t count,
                      step_id after)
{
    return add_work(schedule, (struct step){.kind = STEP_COPY, .span = out}, sources, count, after);
}

step_id schedule_join(struct schedule *schedule, step_id first, step_id after)
{
    const step_id join = add(schedule, (struct step){.kind = STEP_JOIN}, after);
    for (step_id id = first; id < join && !schedule->failed; id++)
        schedule_also_after(schedule, join, id);
    return join;
}

static bool overlap(struct span a, struct span b)
{
    return a.buffer == b.buffer && a.offset < b.offset + b.length && b.offset < a.offset + a.length;
}

void schedule_after_conflicts(struct schedule *schedule, step_id first)
{
    const step_id last = schedule->step_count - 1;
    for (step_id id = first; !schedule->failed && id < last; id++)
        if (schedule->steps[id].kind == STEP_RECEIVE ||
            overlap(schedule->steps[id].span, schedule->steps[last].span))
            schedule_also_after(schedule, last, id);
}

static int compare_contacts(const void *left, const void *right)
{
    const struct contact *a = left, *b = right;
    return ORDER(a->peer, b->peer) ?: ORDER(a->way, b->way) ?: ORDER(a->step, b->step);
}

static void number_contacts(struct schedule *schedule)
{
    struct contact *contacts = schedule->contacts;
    if (schedule->failed || !contacts)
        return;

    qsort(contacts, schedule->contact_count, sizeof(*contacts), compare_contacts);
    for (uint32_t i = 1; i < schedule->contact_count; i++)
        if (contacts[i].peer == contacts[i - 1].peer && contacts[i].way == contacts[i - 1].way)
            schedule->steps[contacts[i].step].ordinal = schedule->steps[contacts[i - 1].step].ordinal + 1;
}

/* Flow control. If a node receives from every node that it sends to, it cannot finish a run before they
 * have all begun it, which bounds how far ahead it can be. So where data flows only one way, add an empty
 * message in the other direction as a credit. One-sided steps already exchange messages both ways. */
static void add_credits(struct schedule *schedule)
{
    const uint32_t count = schedule->contact_count;

    for (uint32_t i = 0; i < count && !schedule->failed;) {
        const uint32_t peer = schedule->contacts[i].peer;
        unsigned ways = 0;
        for (; i < count && schedule->contacts[i].peer == peer; i++)
            ways |= 1U << schedule->contacts[i].way;
        if (ways != 1U << WAY_SEND && ways != 1U << WAY_RECEIVE)
            continue;

        const enum step_kind kind = ways == 1U << WAY_SEND ? STEP_RECEIVE : STEP_SEND;
        const step_id credit = schedule_transfer(schedule, kind, peer, SPAN_NONE, STEP_NONE);
        if (!schedule->failed)
            schedule->steps[credit].credit = true;
    }
    if (schedule->contact_count > count)
        number_contacts(schedule);
}

/* Edges were prepended to their lists. Reverse them, so that steps which become ready together start in
 * the order they were added: a tree serves its largest branch first, and a round takes its peers in turn. */
static void reverse_edges(struct schedule *schedule, struct step *step)
{
    uint32_t edge = step->first_edge;
    step->first_edge = STEP_NONE;

    while (edge != STEP_NONE) {
        const uint32_t next = schedule->edges[edge].next;
        schedule->edges[edge].next = step->first_edge;
        step->first_edge = edge;
        edge = next;
    }
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = &(*(struct step *const *)left)->span, *b = &(*(struct step *const *)right)->span;
    return ORDER(a->buffer, b->buffer) ?: ORDER(a->offset, b->offset);
}

/* Steps that write the same bytes are added in the order in which they run. */
static void find_final_writes(struct schedule *schedule)
{
    CLEANUP(free) struct step **writes = calloc(schedule->step_count + 1, sizeof(*writes));
    size_t count = 0;
    schedule->failed |= !writes;
    if (!writes || !schedule->step_count)
        return;

    for (struct step *step = schedule->steps; step < schedule->steps + schedule->step_count; step++) {
        step->final = step->span.buffer != BUFFER_SCRATCH && step->span.length &&
                      (step->kind == STEP_RECEIVE || step->kind == STEP_REDUCE || step->kind == STEP_COPY);
        if (step->final)
            writes[count++] = step;
    }
    qsort(writes, count, sizeof(*writes), compare_spans);
    for (size_t i = 0; i < count; i++)
        for (size_t j = i + 1; j < count && overlap(writes[i]->span, writes[j]->span); j++)
            MIN(writes[i], writes[j])->final = false;
}

/* A step that reads what was received into scratch memory depends directly on the receive. */
static void find_reduction(const struct schedule *schedule, struct step *receive)
{
    step_id found = STEP_NONE;

    for (uint32_t edge = receive->first_edge; edge != STEP_NONE; edge = schedule->edges[edge].next) {
        const struct step *next = &schedule->steps[schedule->edges[edge].step];
        const struct span *sources = schedule->sources + next->first_source;
        if (next->kind == STEP_JOIN)
            continue;
        if (found != STEP_NONE || next->kind != STEP_REDUCE || next->source_count != 2 ||
            overlap(receive->span, sources[0]) == overlap(receive->span, sources[1]))
            return;
        found = schedule->edges[edge].step;
    }
    receive->reduced_by = found;
}

int schedule_build(struct schedule *schedule, builder *build, const struct shape *shape)
{
    schedule_clear(schedule);
    if (shape->size > 1)
        build(schedule, shape);
    number_contacts(schedule);
    add_credits(schedule);
    find_final_writes(schedule);
    for (step_id id = 0; id < schedule->step_count && !schedule->failed; id++) {
        struct step *step = &schedule->steps[id];
        reverse_edges(schedule, step);
        if (step->kind == STEP_RECEIVE && step->span.buffer == BUFFER_SCRATCH)
            find_reduction(schedule, step);
    }
    return schedule->failed ? -ENOMEM : 0;
}

void schedule_clear(struct schedule *schedule)
{
    free(schedule->steps);
    free(schedule->edges);
    free(schedule->sources);
    free(schedule->contacts);
    *schedule = (struct schedule){0};
}

step_id schedule_match(const struct schedule *schedule, enum way way, uint32_t peer, uint32_t ordinal)
{
    const struct contact wanted = {peer, way, 0};
    size_t first = 0, end = schedule->contact_count;
    while (first < end) {
        const size_t middle = (first + end) / 2;
        if (compare_contacts(&schedule->contacts[middle], &wanted) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    if (first + ordinal >= schedule->contact_count)
        return STEP_NONE;

    const struct contact *found = &schedule->contacts[first + ordinal];
    return found->peer == peer && found->way == way ? found->step : STEP_NONE;
}
