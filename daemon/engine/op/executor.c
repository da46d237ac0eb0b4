/* Runs a schedule on real buffers and routes. */
#include "daemon/engine/op/executor.h"

#include <errno.h>
#include <string.h>
#include <utlist.h>

/* The state of one step in one run. */
struct task {
    struct task *prev, *next; /* while ready */
    struct run *run;
    const struct step *step;
    uint32_t waits;
    uint32_t moved, total; /* bytes transferred so far, and in all */
    /* Stages left. An expose has two: sending its key, and receiving PACKET_DONE. A put or get has two:
     * the access, and sending PACKET_DONE. Other steps have one. */
    uint8_t stages;
    struct remote_buffer *remote_buffer; /* the other end of a put or get */
    struct transfer transfer;
};

static void forget_remote_buffers(const struct run *run)
{
    for (uint32_t i = 0; i < run->capacity; i++)
        free(TAKE(run->tasks[i].remote_buffer));
}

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
    forget_remote_buffers(run);
    free(TAKE(run->tasks));
    free(TAKE(run->sources));
    run->capacity = 0;
}

static void release(struct task *task)
{
    if (--task->waits == 0)
        DL_APPEND(task->run->ready, task);
}

static void end_stage(struct task *task)
{
    struct run *run = task->run;
    const struct edge *edges = run->schedule->edges;
    if (--task->stages)
        return;

    run->unfinished--;
    for (uint32_t edge = task->step->first_edge; edge != STEP_NONE; edge = edges[edge].next)
        release(&run->tasks[edges[edge].step]);
}

static bool is_access(const struct step *step)
{
    return step->kind == STEP_PUT || step->kind == STEP_GET;
}

/* A transfer fails only if its link fails, which fails the group. The run is then left unfinished. */
static void on_advanced(struct transfer *transfer, size_t bytes, bool carried)
{
    struct task *task = CONTAINER_OF(transfer, struct task, transfer);

    task->moved += carried ? (uint32_t)bytes : 0;
    if (carried && task->moved >= task->total) {
        end_stage(task);
        if (is_access(task->step) && task->stages)
            DL_APPEND(task->run->ready, task);
    }
    task->run->wire->on_progress(task->run->wire);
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
        const struct step *step = &schedule->steps[id];
        struct task *task = &run->tasks[id];
        *task = (struct task){
            .run = run,
            .step = step,
            .waits = step->waits + is_access(step),
            .stages = is_access(step) || step->kind == STEP_EXPOSE ? 2 : 1,
            .transfer = {run->memory, &run->wire->traffic, on_advanced},
        };
        if (!task->waits && step->kind != STEP_RECEIVE)
            DL_APPEND(run->ready, task);
    }
}

static uint8_t *address_of(const struct run *run, struct span span)
{
    return run->buffers[span.buffer] + span.offset;
}

static int take_data(struct task *task, struct link *from, const struct header *header,
                     const struct packet *packet)
{
    const struct run *run = task->run;
    const struct span span = task->step->span;
    const bool fits = run->contents->measure ? header->total <= span.length : header->total == span.length;
    if (!fits || header->offset + packet->payload_bytes > header->total)
        return 0;

    uint8_t *to = address_of(run, span) + header->offset;
    task->total = header->total;
    if (packet->offer)
        return transfer_fetch(&task->transfer, run->wire->rails, from, packet, to);
    if (packet->payload_bytes)
        memcpy(to, packet->payload, packet->payload_bytes);
    on_advanced(&task->transfer, packet->payload_bytes, true);
    return 0;
}

static int take_key(struct task *task, struct link *from, const struct header *header,
                    const struct packet *packet)
{
    if (task->remote_buffer || task->stages != 2 || packet->offer || header->total != task->step->span.length)
        return 0;

    task->remote_buffer = malloc(sizeof(*task->remote_buffer) + packet->payload_bytes);
    if (!task->remote_buffer)
        return -ENOMEM;
    task->total = header->total;
    task->remote_buffer->rail = rails_rail_of(task->run->wire->rails, from);
    task->remote_buffer->address = header->address;
    memcpy(task->remote_buffer->key, packet->payload, packet->payload_bytes);
    release(task);
    return 0;
}

void run_receive(struct run *run, struct link *from, const struct header *header, const struct packet *packet)
{
    static const enum way ways[] = {
        [PACKET_DATA] = WAY_RECEIVE, [PACKET_KEY] = WAY_ACCESS, [PACKET_DONE] = WAY_EXPOSE};
    const step_id id = header->kind < LENGTH(ways) ? schedule_match(run->schedule, ways[header->kind],
                                                                    header->sender, header->ordinal)
                                                   : STEP_NONE;
    if (id == STEP_NONE || !run->tasks[id].stages)
        return;

    struct task *task = &run->tasks[id];
    if (header->kind == PACKET_DONE) {
        run->exposed--;
        end_stage(task);
    } else if ((header->kind == PACKET_DATA ? take_data(task, from, header, packet)
                                            : take_key(task, from, header, packet)) < 0) {
        run->wire->out_of_memory = true;
    }
}

static struct header header_of(const struct task *task, uint16_t kind, size_t total)
{
    const struct run *run = task->run;
    return (struct header){run->wire->generation, run->call,       run->segment, run->wire->self,
                           task->step->ordinal,   (uint32_t)total, .kind = kind};
}

static int send_data(struct task *task, const struct route *route)
{
    const struct run *run = task->run;
    const uint8_t *data = address_of(run, task->step->span);
    const struct header header =
        header_of(task, PACKET_DATA,
                  run->contents->measure ? run->contents->measure(run->contents, data, task->step->peer)
                                         : task->step->span.length);

    task->total = header.total;
    return transfer_send(&task->transfer, run->wire->rails, route, &header, data, header.total,
                         header.total >= run->rendezvous_bytes);
}

static int expose(struct task *task, const struct route *route)
{
    struct header header = header_of(task, PACKET_KEY, task->step->span.length);
    header.address = (uintptr_t)address_of(task->run, task->step->span);
    task->run->exposed++;
    return transfer_expose(&task->transfer, task->run->wire->rails, route, &header);
}

static int access_peer(struct task *task, const struct route *route)
{
    const struct step *step = task->step;
    struct rails *rails = task->run->wire->rails;
    uint8_t *data = address_of(task->run, step->span);

    if (task->stages == 2)
        return transfer_access(&task->transfer, rails, route,
                               step->kind == STEP_PUT ? SEND_MODE_PUT : SEND_MODE_GET, task->remote_buffer,
                               data, step->span.length);

    const struct header header = header_of(task, PACKET_DONE, 0);
    free(TAKE(task->remote_buffer));
    return transfer_send(&task->transfer, rails, route, &header, data, 0, false);
}

static void start_transfer(struct task *task)
{
    static int (*const starts[])(struct task *, const struct route *) = {
        [STEP_SEND] = send_data, [STEP_EXPOSE] = expose, [STEP_PUT] = access_peer, [STEP_GET] = access_peer};
    struct wire *wire = task->run->wire;

    const struct route *route = wire_route(wire, task->step->peer);
    if (route && starts[task->step->kind](task, route) < 0)
        wire->out_of_memory = true;
}

static void work(const struct run *run, const struct step *step)
{
    const struct span *sources = run->schedule->sources + step->first_source;
    uint8_t *out = address_of(run, step->span);

    for (uint32_t i = 0; i < step->source_count; i++) {
        run->sources[i] = address_of(run, sources[i]);
        if (step->kind == STEP_COPY)
            memcpy(out + step->span.length / step->source_count * i, run->sources[i], sources[i].length);
    }
    if (step->kind == STEP_REDUCE)
        run->contents->reduce(run->contents, out, run->sources, step->source_count, step->span.length);
}

bool run_progress(struct run *run)
{
    const bool moved = run->ready;

    while (run->ready) {
        struct task *task = run->ready;
        DL_DELETE(run->ready, task);
        if (step_has_peer(task->step)) {
            start_transfer(task);
            continue;
        }
        if (task->step->kind != STEP_JOIN)
            work(run, task->step);
        end_stage(task);
    }
    return moved;
}
