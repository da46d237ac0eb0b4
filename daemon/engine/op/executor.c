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
    bool direct; /* it writes through the segment's `outputs` map */
    bool fused; /* a reduction that is done as the packets of its receive arrive */
    struct remote_buffer *remote_buffer; /* the other end of a put or get */
    struct transfer transfer;
};

/* The receive of one rendezvous payload. */
struct fetch {
    struct transfer transfer;
    struct task *task;
    size_t offset;
    bool is_to_output;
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

void exec_close(struct sched_exec *exec)
{
    if (!exec_is_done(exec))
        forget_remote_buffers(exec);
    exec->unfinished = exec->exposed = 0;
}

static void release(struct task *task)
{
    if (--task->waits == 0)
        DL_APPEND(task->exec->ready, task);
}

static uint8_t *address_of(const struct sched_exec *exec, struct span span)
{
    return exec->buffers[span.buffer] + span.offset;
}

static void end_stage(struct task *task)
{
    struct sched_exec *exec = task->exec;
    const struct edge *edges = exec->schedule->edges;
    if (--task->stages)
        return;

    const struct step *step = task->step;
    if (step->kind == STEP_RECEIVE || step->kind == STEP_REDUCE || step->kind == STEP_COPY)
        address_map_assign(&exec->segment->current, address_of(exec, step->span), step->span.length,
                           task->direct ? &exec->segment->outputs : NULL);
    exec->unfinished--;
    for (uint32_t edge = task->step->first_edge; edge != STEP_NONE; edge = edges[edge].next)
        release(&exec->tasks[edges[edge].step]);
}

static bool is_access(const struct step *step)
{
    return step->kind == STEP_PUT || step->kind == STEP_GET;
}

/* A transfer fails only if its link fails, which makes the group resume. The execution is left unfinished. */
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

void exec_open(struct sched_exec *exec, const struct schedule *schedule, uint64_t exchange, uint32_t number)
{
    exec->schedule = schedule;
    exec->exchange = exchange;
    exec->number = number;
    exec->collected = false;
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
            .transfer = {&exec->net->traffic, on_advanced},
        };
        if (!task->waits && step->kind != STEP_RECEIVE)
            DL_APPEND(exec->ready, task);
    }
}

/* Decides, before a step's first write, whether it writes to the members' outputs. In place, that would
 * overwrite inputs that have not been collected. */
static void choose_destination(struct task *task)
{
    const struct sched_exec *exec = task->exec;
    const struct members *members = exec->members;

    task->direct = task->step->final && exec->segment->outputs.count && members->confirmed &&
                   (exec->collected || !members->in_place) &&
                   members_outputs_ready(members, exec->segment->first + exec->segment->fragments - 1);
}

/* Returns where the task writes, from `offset` in its span on. */
static struct piece destination_of(const struct task *task, size_t offset, size_t bytes)
{
    uint8_t *staged = address_of(task->exec, task->step->span) + offset;
    return task->direct ? address_map_find(&task->exec->segment->outputs, staged, bytes)
                        : (struct piece){staged, bytes};
}

/* Returns where the data of a span is now, from `offset` on. */
static struct piece source_of(const struct sched_exec *exec, struct span span, size_t offset, size_t bytes)
{
    return address_map_find(&exec->segment->current, address_of(exec, span) + offset, bytes);
}

static struct local_buffer local_buffer_of(const struct sched_exec *exec, struct piece piece)
{
    return (struct local_buffer){piece.at, piece.bytes,
                                 memory_contains(exec->staging, piece.at, piece.bytes)
                                     ? exec->staging
                                     : members_find_memory(exec->members, piece.at, piece.bytes)};
}

static bool begin_write(const struct task *task)
{
    return !task->direct || members_begin_direct_write(task->exec->members);
}

static void end_write(const struct task *task)
{
    if (task->direct)
        members_end_direct_write(task->exec->members);
}

static void copy_to(const struct task *task, size_t offset, const uint8_t *from, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        const struct piece to = destination_of(task, offset + done, bytes - done);
        if (to.at != from + done)
            memcpy(to.at, from + done, to.bytes);
        done += to.bytes;
    }
}

/* Reduces a range of the task's span. `payload` takes the place of the span of `receive`, if there is one. */
static void reduce_range(const struct task *task, size_t offset, size_t bytes, const struct step *receive,
                         const uint8_t *payload)
{
    const struct sched_exec *exec = task->exec;
    const struct span *spans = exec->schedule->sources + task->step->first_source;
    const struct reduction *combine = &exec->members->combine;

    for (size_t done = 0; done < bytes;) {
        struct piece to = destination_of(task, offset + done, bytes - done);
        for (uint32_t i = 0; i < task->step->source_count; i++) {
            const struct piece from = source_of(exec, spans[i], offset + done, to.bytes);
            const bool arriving = receive && address_of(exec, spans[i]) == address_of(exec, receive->span);
            exec->sources[i] = arriving ? payload + done : from.at;
            to.bytes = from.bytes;
        }
        reduce(combine, to.at, exec->sources, task->step->source_count, to.bytes / combine->in_size);
        done += to.bytes;
    }
}

/* Decides how a message is consumed, at its first packet. A reduction can be fused with the receive if it
 * waits for nothing else. */
static void begin_receive(struct task *task)
{
    const step_id id = task->step->reduced_by;
    struct task *reduction = id == STEP_NONE ? NULL : &task->exec->tasks[id];

    if (reduction && reduction->waits == 1 && task->exec->collected) {
        reduction->fused = true;
        task = reduction;
    }
    choose_destination(task);
}

/* Returns false if the packet is dropped. */
static bool consume(const struct task *task, size_t offset, const uint8_t *payload, size_t bytes)
{
    const step_id id = task->step->reduced_by;
    const struct task *writer =
        id != STEP_NONE && task->exec->tasks[id].fused ? &task->exec->tasks[id] : task;

    if ((writer != task && (offset | bytes) % task->exec->members->combine.in_size) || !begin_write(writer))
        return false;
    if (writer == task)
        copy_to(task, offset, payload, bytes);
    else
        reduce_range(writer, offset, bytes, task->step, payload);
    end_write(writer);
    return true;
}

/* The call may have failed since the fetch began, and its ranks may have returned. */
static void on_fetched(struct transfer *transfer, size_t bytes, bool carried)
{
    CLEANUP(free) struct fetch *fetch = CONTAINER_OF(transfer, struct fetch, transfer);
    struct task *task = fetch->task;
    struct members *members = task->exec->members;

    if (fetch->is_to_output)
        members_end_fetch(members);
    else if (carried)
        carried =
            !shm_has_failed(members->shm, members->call.number) &&
            consume(task, fetch->offset, address_of(task->exec, task->step->span) + fetch->offset, bytes);
    on_advanced(&task->transfer, bytes, carried);
}

static int start_fetch(struct task *task, struct link *from, size_t offset, const struct packet *packet)
{
    const struct sched_exec *exec = task->exec;
    const size_t bytes = packet->payload_bytes;
    const struct local_buffer staged = {address_of(exec, task->step->span) + offset, bytes, exec->staging},
                              output = local_buffer_of(exec, destination_of(task, offset, bytes));
    struct fetch *fetch = malloc(sizeof(*fetch));
    if (!fetch)
        return -ENOMEM;

    const bool is_to_output = output.at != staged.at && output.bytes == bytes &&
                              transfer_can_read_into(from, output) && members_begin_fetch(exec->members);
    *fetch = (struct fetch){{&exec->net->traffic, on_fetched}, task, offset, is_to_output};
    const int r =
        transfer_fetch(&fetch->transfer, exec->net->rails, from, packet, is_to_output ? output : staged);
    if (r < 0)
        on_fetched(&fetch->transfer, 0, false);
    return r;
}

static int take_data(struct task *task, struct link *from, const struct packet_header *header,
                     const struct packet *packet)
{
    const struct span span = task->step->span;
    if (header->total != span.length || header->offset + packet->payload_bytes > header->total)
        return 0;

    if (!task->total)
        begin_receive(task);
    task->total = header->total;
    if (packet->rndv_desc)
        return start_fetch(task, from, header->offset, packet);
    if (consume(task, header->offset, packet->payload, packet->payload_bytes))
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
    task->remote_buffer->rail = from->rail;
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
        exec->net->halt = HALT_MEMORY;
    }
}

static struct packet_header header_of(const struct task *task, uint8_t kind, size_t total)
{
    const struct sched_exec *exec = task->exec;
    return (struct packet_header){.generation = exec->net->generation,
                                  .exchange = exec->exchange,
                                  .epoch = exec->net->epoch,
                                  .segment = exec->number,
                                  .ordinal = task->step->ordinal,
                                  .total = (uint32_t)total,
                                  .sender = (uint16_t)exec->net->self,
                                  .kind = kind};
}

/* Sends each contiguous piece of the span from where it is. */
static int send_data(struct task *task, const struct route *route)
{
    const struct sched_exec *exec = task->exec;
    const struct span span = task->step->span;
    struct packet_header header = header_of(task, PACKET_DATA, span.length);
    int r;

    const enum protocol protocol = span.length >= exec->rendezvous_bytes ? exec->rendezvous : PROTOCOL_EAGER;
    task->total = header.total;
    do {
        const struct piece piece = source_of(exec, span, header.offset, span.length - header.offset);
        const struct local_buffer data = protocol == PROTOCOL_EAGER
                                             ? (struct local_buffer){piece.at, piece.bytes, NULL}
                                             : local_buffer_of(exec, piece);
        r = transfer_send(&task->transfer, exec->net->rails, route, &header, data, protocol);
        header.offset += (uint32_t)piece.bytes;
    } while (r == 0 && header.offset < span.length);
    return r;
}

static int expose(struct task *task, const struct route *route)
{
    struct packet_header header = header_of(task, PACKET_KEY, task->step->span.length);
    header.address = (uintptr_t)address_of(task->exec, task->step->span);
    task->exec->exposed++;
    return transfer_expose(&task->transfer, task->exec->net->rails, route, &header, task->exec->staging);
}

static int access_peer(struct task *task, const struct route *route)
{
    const struct step *step = task->step;
    struct rails *rails = task->exec->net->rails;
    const struct local_buffer data = {address_of(task->exec, step->span), step->span.length,
                                      task->exec->staging};

    if (task->stages == 2)
        return transfer_access(&task->transfer, rails, route,
                               step->kind == STEP_PUT ? SEND_MODE_PUT : SEND_MODE_GET, task->remote_buffer,
                               data);

    const struct packet_header header = header_of(task, PACKET_DONE, 0);
    free(TAKE(task->remote_buffer));
    return transfer_send(&task->transfer, rails, route, &header, (struct local_buffer){.at = data.at},
                         PROTOCOL_EAGER);
}

static void start_transfer(struct task *task)
{
    static int (*const starts[])(struct task *, const struct route *) = {
        [STEP_SEND] = send_data, [STEP_EXPOSE] = expose, [STEP_PUT] = access_peer, [STEP_GET] = access_peer};
    struct group_net *net = task->exec->net;

    const struct route *route = net_route(net, task->step->peer);
    if (route && starts[task->step->kind](task, route) < 0)
        net->halt = HALT_MEMORY;
}

static void copy_sources(const struct task *task)
{
    const struct step *step = task->step;
    const struct span *spans = task->exec->schedule->sources + step->first_source;

    for (uint32_t i = 0; i < step->source_count; i++) {
        for (size_t done = 0; done < spans[i].length;) {
            const struct piece from = source_of(task->exec, spans[i], done, spans[i].length - done);
            copy_to(task, step->span.length / step->source_count * i + done, from.at, from.bytes);
            done += from.bytes;
        }
    }
}

/* Returns false if the step can never finish. */
static bool work(struct task *task)
{
    if (task->step->kind == STEP_JOIN || task->fused)
        return true;

    choose_destination(task);
    if (!begin_write(task))
        return false;
    if (task->step->kind == STEP_COPY)
        copy_sources(task);
    else
        reduce_range(task, 0, task->step->span.length, NULL, NULL);
    end_write(task);
    return true;
}

bool exec_progress(struct sched_exec *exec)
{
    const bool moved = exec->ready;

    while (exec->ready) {
        struct task *task = exec->ready;
        DL_DELETE(exec->ready, task);
        if (step_has_peer(task->step))
            start_transfer(task);
        else if (work(task))
            end_stage(task);
    }
    return moved;
}
