/* The one executor: runs any schedule over real buffers and links. */
#include "daemon/engine/executor.h"

#include <errno.h>
#include <utlist.h>

/* A step in one run. */
struct task {
    struct task *prev, *next; /* while ready */
    struct run *run;
    const struct step *step;
    uint32_t waits;
    uint32_t moved; /* bytes sent or received */
    bool done;
    struct header header;
    struct parcel parcel;
};

int run_reserve(struct run *run, const struct schedule *schedule)
{
    const uint32_t needed = MAX(schedule->step_count, schedule->source_count);
    if (needed <= run->capacity)
        return 0;

    run_clear(run);
    run->tasks = calloc(needed, sizeof(*run->tasks));
    run->sources = calloc(needed, sizeof(*run->sources));
    if (!run->tasks || !run->sources)
        return -ENOMEM;
    run->capacity = needed;
    return 0;
}

void run_clear(struct run *run)
{
    free(TAKE(run->tasks));
    free(TAKE(run->sources));
    run->capacity = 0;
}

void run_open(struct run *run, const struct schedule *schedule, uint64_t call, uint32_t segment)
{
    if (run->call == call && run->segment == segment)
        return;

    run->schedule = schedule;
    run->call = call;
    run->segment = segment;
    run->unfinished = schedule->step_count;
    run->ready = NULL;
    for (step_id id = 0; id < schedule->step_count; id++) {
        struct task *task = &run->tasks[id];
        *task = (struct task){.run = run, .step = &schedule->steps[id], .waits = schedule->steps[id].waits};
        if (!task->waits && task->step->kind != STEP_RECEIVE)
            DL_APPEND(run->ready, task);
    }
}

static uint8_t *address_of(const struct run *run, struct span span)
{
    return run->buffers[span.buffer] + span.offset;
}

static void complete(struct task *task)
{
    struct run *run = task->run;
    const struct edge *edges = run->schedule->edges;

    task->done = true;
    run->unfinished--;
    for (uint32_t edge = task->step->first_edge; edge != STEP_NONE; edge = edges[edge].next) {
        struct task *later = &run->tasks[edges[edge].step];
        if (--later->waits == 0)
            DL_APPEND(run->ready, later);
    }
}

void run_receive(struct run *run, const struct header *header, const struct packet *packet)
{
    const step_id id = schedule_match(run->schedule, WAY_RECEIVE, header->sender, header->ordinal);
    if (id == STEP_NONE)
        return;

    struct task *task = &run->tasks[id];
    const struct span span = task->step->span;
    const bool fits = run->contents->measure ? header->total <= span.length : header->total == span.length;
    if (task->done || !fits || header->offset + packet->payload_bytes > header->total)
        return;

    if (packet->payload_bytes)
        memcpy(address_of(run, span) + header->offset, packet->payload, packet->payload_bytes);
    task->moved += packet->payload_bytes;
    if (task->moved == header->total)
        complete(task);
}

/* A parcel fails only with its link, which breaks the group. The run just stops short. */
static void on_sent(struct parcel *parcel, bool sent)
{
    struct task *task = CONTAINER_OF(parcel, struct task, parcel);
    struct wire *wire = task->run->wire;

    wire->in_flight--;
    task->moved += parcel->packet.payload_bytes;
    if (sent && task->moved == task->header.total)
        complete(task);
    else if (sent)
        DL_APPEND(task->run->ready, task);
    wire->stir(wire);
}

static struct link *link_to(struct wire *wire, uint32_t peer)
{
    struct station *station = &wire->stations[peer];
    if (!station->link) {
        station->link = link_get(wire->links, station->node, station->incarnation);
        if (station->link)
            station->link->address = station->address;
        else
            wire->out_of_memory = true;
    }
    return station->link;
}

/* One packet at a time, so that a long message does not hold up those of other groups. */
static void send_packet(struct task *task)
{
    const struct run *run = task->run;
    const struct step *step = task->step;
    const uint8_t *message = address_of(run, step->span);
    struct link *link = link_to(run->wire, step->peer);
    if (!link)
        return;

    task->header = (struct header){
        .generation = run->wire->generation,
        .call = run->call,
        .segment = run->segment,
        .sender = run->wire->self,
        .ordinal = step->ordinal,
        .total = (uint32_t)(run->contents->measure ? run->contents->measure(message) : step->span.length),
        .offset = task->moved,
    };
    task->parcel = (struct parcel){
        .packet = {&task->header, message + task->moved, sizeof(task->header),
                   MIN(task->header.total - task->moved, PACKET_BYTES)},
        .done = on_sent,
    };
    run->wire->in_flight++;
    link_send(link, &task->parcel);
}

static void reduce_spans(const struct run *run, const struct step *step)
{
    for (uint32_t i = 0; i < step->source_count; i++)
        run->sources[i] = address_of(run, run->schedule->sources[step->first_source + i]);
    run->contents->reduce(run->contents, address_of(run, step->span), run->sources, step->source_count,
                          step->span.length);
}

bool run_progress(struct run *run)
{
    const bool moved = run->ready;

    while (run->ready) {
        struct task *task = run->ready;
        DL_DELETE(run->ready, task);
        if (task->step->kind == STEP_SEND) {
            send_packet(task);
            continue;
        }
        if (task->step->kind == STEP_REDUCE)
            reduce_spans(run, task->step);
        complete(task);
    }
    return moved;
}
