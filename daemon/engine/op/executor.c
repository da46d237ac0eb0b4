/* Runs a schedule on real buffers and routes. */
#include "daemon/engine/op/executor.h"

#include <errno.h>
#include <string.h>
#include <utlist.h>

/* The state of one step in one execution. */
struct task {
    struct task *prev, *next; /* while ready */
    struct sched_exec *exec;
    const struct step *step;
    uint32_t waits;
    uint32_t moved, total; /* bytes transferred so far, and in all */
    /* Stages left. An expose has two: sending its key, and receiving PACKET_DONE. A put or get has two:
     * the access, and sending PACKET_DONE. Other steps have one. */
    uint8_t stages;
    struct remote_buffer *remote_buffer; /* the other end of a put or get */
    struct transfer transfer;
};

static void forget_remote_buffers(const struct sched_exec *exec)
{
    for (uint32_t i = 0; i < exec->capacity; i++)
        free(TAKE(exec->tasks[i].remote_buffer));
}

int exec_reserve(struct sched_exec *exec, const struct schedule *schedule)
{
    const uint32_t needed = MAX(schedule->step_count, schedule->source_count);
    if (needed <= exec->capacity)
        return 0;

    exec_clear(exec);
    exec->tasks = calloc(needed, sizeof(*exec->tasks));
    exec->sources = calloc(needed, sizeof(*exec->sources));
    if (!exec->tasks || !exec->sources)
        return -ENOMEM;
    exec->capacity = needed;
    return 0;
}

void exec_clear(struct sched_exec *exec)
{
    forget_remote_buffers(exec);
    free(TAKE(exec->tasks));
    free(TAKE(exec->sources));
    exec->capacity = 0;
}

static void release(struct task *task)
{
    if (--task->waits == 0)
        DL_APPEND(task->exec->ready, task);
}

static void end_stage(struct task *task)
{
    struct sched_exec *exec = task->exec;
    const struct edge *edges = exec->schedule->edges;
    if (--task->stages)
        return;

    exec->unfinished--;
    for (uint32_t edge = task->step->first_edge; edge != STEP_NONE; edge = edges[edge].next)
        release(&exec->tasks[edges[edge].step]);
}

static bool is_access(const struct step *step)
{
    return step->kind == STEP_PUT || step->kind == STEP_GET;
}

/* A transfer fails only if its link fails, which fails the group. The execution is then left unfinished. */
static void on_advanced(struct transfer *transfer, size_t bytes, bool carried)
{
    struct task *task = CONTAINER_OF(transfer, struct task, transfer);

    task->moved += carried ? (uint32_t)bytes : 0;
    if (carried && task->moved >= task->total) {
        end_stage(task);
        if (is_access(task->step) && task->stages)
            DL_APPEND(task->exec->ready, task);
    }
    task->exec->net->on_progress(task->exec->net);
}

void exec_open(struct sched_exec *exec, const struct schedule *schedule, uint64_t call, uint32_t segment)
{
    if (exec->call == call && exec->segment == segment)
        return;

    exec->schedule = schedule;
    exec->call = call;
    exec->segment = segment;
    exec->unfinished = schedule->step_count;
    exec->ready = NULL;
    for (step_id id = 0; id < schedule->step_count; id++) {
        const struct step *step = &schedule->steps[id];
        struct task *task = &exec->tasks[id];
        *task = (struct task){
            .exec = exec,
            .step = step,
            .waits = step->waits + is_access(step),
            .stages = is_access(step) || step->kind == STEP_EXPOSE ? 2 : 1,
            .transfer = {exec->memory, &exec->net->traffic, on_advanced},
        };
        if (!task->waits && step->kind != STEP_RECEIVE)
            DL_APPEND(exec->ready, task);
    }
}

static uint8_t *address_of(const struct sched_exec *exec, struct span span)
{
    return exec->buffers[span.buffer] + span.offset;
}

static int take_data(struct task *task, struct link *from, const struct packet_header *header,
                     const struct packet *packet)
{
    const struct sched_exec *exec = task->exec;
    const struct span span = task->step->span;
    const bool fits = exec->ops->measure ? header->total <= span.length : header->total == span.length;
    if (!fits || header->offset + packet->payload_bytes > header->total)
        return 0;

    uint8_t *to = address_of(exec, span) + header->offset;
    task->total = header->total;
    if (packet->rndv_desc)
        return transfer_fetch(&task->transfer, exec->net->rails, from, packet, to);
    if (packet->payload_bytes)
        memcpy(to, packet->payload, packet->payload_bytes);
    on_advanced(&task->transfer, packet->payload_bytes, true);
    return 0;
}

static int take_key(struct task *task, struct link *from, const struct packet_header *header,
                    const struct packet *packet)
{
    if (task->remote_buffer || task->stages != 2 || packet->rndv_desc ||
        header->total != task->step->span.length)
        return 0;

    task->remote_buffer = malloc(sizeof(*task->remote_buffer) + packet->payload_bytes);
    if (!task->remote_buffer)
        return -ENOMEM;
    task->total = header->total;
    task->remote_buffer->rail = rails_rail_of(task->exec->net->rails, from);
    task->remote_buffer->address = header->address;
    memcpy(task->remote_buffer->key, packet->payload, packet->payload_bytes);
    release(task);
    return 0;
}

void exec_receive(struct sched_exec *exec, struct link *from, const struct packet_header *header,
                  const struct packet *packet)
{
    static const enum way ways[] = {
        [PACKET_DATA] = WAY_RECEIVE, [PACKET_KEY] = WAY_ACCESS, [PACKET_DONE] = WAY_EXPOSE};
    const step_id id = header->kind < LENGTH(ways) ? schedule_match(exec->schedule, ways[header->kind],
                                                                    header->sender, header->ordinal)
                                                   : STEP_NONE;
    if (id == STEP_NONE || !exec->tasks[id].stages)
        return;

    struct task *task = &exec->tasks[id];
    if (header->kind == PACKET_DONE) {
        exec->exposed--;
        end_stage(task);
    } else if ((header->kind == PACKET_DATA ? take_data(task, from, header, packet)
                                            : take_key(task, from, header, packet)) < 0) {
        exec->net->out_of_memory = true;
    }
}

static struct packet_header header_of(const struct task *task, uint16_t kind, size_t total)
{
    const struct sched_exec *exec = task->exec;
    return (struct packet_header){exec->net->generation, exec->call,      exec->segment, exec->net->self,
                                  task->step->ordinal,   (uint32_t)total, .kind = kind};
}

static int send_data(struct task *task, const struct route *route)
{
    const struct sched_exec *exec = task->exec;
    const uint8_t *data = address_of(exec, task->step->span);
    const struct packet_header header = header_of(
        task, PACKET_DATA,
        exec->ops->measure ? exec->ops->measure(exec->ops, data, task->step->peer) : task->step->span.length);

    task->total = header.total;
    return transfer_send(&task->transfer, exec->net->rails, route, &header, data, header.total,
                         header.total >= exec->rendezvous_bytes);
}

static int expose(struct task *task, const struct route *route)
{
    struct packet_header header = header_of(task, PACKET_KEY, task->step->span.length);
    header.address = (uintptr_t)address_of(task->exec, task->step->span);
    task->exec->exposed++;
    return transfer_expose(&task->transfer, task->exec->net->rails, route, &header);
}

static int access_peer(struct task *task, const struct route *route)
{
    const struct step *step = task->step;
    struct rails *rails = task->exec->net->rails;
    uint8_t *data = address_of(task->exec, step->span);

    if (task->stages == 2)
        return transfer_access(&task->transfer, rails, route,
                               step->kind == STEP_PUT ? SEND_MODE_PUT : SEND_MODE_GET, task->remote_buffer,
                               data, step->span.length);

    const struct packet_header header = header_of(task, PACKET_DONE, 0);
    free(TAKE(task->remote_buffer));
    return transfer_send(&task->transfer, rails, route, &header, data, 0, false);
}

static void start_transfer(struct task *task)
{
    static int (*const starts[])(struct task *, const struct route *) = {
        [STEP_SEND] = send_data, [STEP_EXPOSE] = expose, [STEP_PUT] = access_peer, [STEP_GET] = access_peer};
    struct group_net *net = task->exec->net;

    const struct route *route = net_route(net, task->step->peer);
    if (route && starts[task->step->kind](task, route) < 0)
        net->out_of_memory = true;
}

static void work(const struct sched_exec *exec, const struct step *step)
{
    const struct span *sources = exec->schedule->sources + step->first_source;
    uint8_t *out = address_of(exec, step->span);

    for (uint32_t i = 0; i < step->source_count; i++) {
        exec->sources[i] = address_of(exec, sources[i]);
        if (step->kind == STEP_COPY)
            memcpy(out + step->span.length / step->source_count * i, exec->sources[i], sources[i].length);
    }
    if (step->kind == STEP_REDUCE)
        exec->ops->reduce(exec->ops, out, exec->sources, step->source_count, step->span.length);
}

bool exec_progress(struct sched_exec *exec)
{
    const bool moved = exec->ready;

    while (exec->ready) {
        struct task *task = exec->ready;
        DL_DELETE(exec->ready, task);
        if (step_has_peer(task->step)) {
            start_transfer(task);
            continue;
        }
        if (task->step->kind != STEP_JOIN)
            work(exec, task->step);
        end_stage(task);
    }
    return moved;
}
