/* The executor: runs any algorithm's schedule on real buffers and routes, on the data thread.
 *
 * A step starts when all steps that it depends on have finished. Nodes exchange three kinds of packet:
 *   PACKET_DATA   all or part of a send, or its rendezvous descriptor
 *   PACKET_KEY    the address and remote key of an exposed span, which lets a put or get start
 *   PACKET_DONE   the put or get has finished, which ends the matching expose */
#pragma once

#include "daemon/algorithms/patterns/schedule.h"
#include "daemon/engine/op/group_net.h"

/* Callbacks that interpret the data in a schedule's spans. Embedded in the owner of the executions. */
struct sched_ops {
    void (*reduce)(const struct sched_ops *ops, void *out, const void **sources, uint32_t count,
                   size_t bytes);
    /* Returns how many bytes of a span to send to a peer. If NULL, whole spans are sent. */
    size_t (*measure)(const struct sched_ops *ops, const void *span, uint32_t peer);
};

struct task;

/* One execution of a schedule. The owner sets the first five fields and zeroes the rest. */
struct sched_exec {
    struct group_net *net;
    const struct sched_ops *ops;
    uint64_t rendezvous_bytes;
    const struct registered *memory; /* contains the buffers; may be NULL if no step is one-sided */
    uint8_t *buffers[BUFFER_COUNT];

    const struct schedule *schedule;
    uint64_t call;
    uint32_t segment;
    struct task *tasks; /* one for each step */
    const void **sources;
    uint32_t capacity, unfinished;
    uint32_t exposed; /* spans that a peer may still put to or get from */
    struct task *ready;
};

/* Allocates the tasks for a schedule, so that exec_open cannot fail. Returns 0 or -ENOMEM. */
int exec_reserve(struct sched_exec *exec, const struct schedule *schedule);
/* Frees the execution's tasks. None of its transfers may be in flight. */
void exec_clear(struct sched_exec *exec);

/* Prepares the execution for one segment of a call, unless it is already open for that segment. Borrows
 * `schedule`. The execution then accepts packets, even before this node's own data is ready. */
void exec_open(struct sched_exec *exec, const struct schedule *schedule, uint64_t call, uint32_t segment);

/* Handles a packet for the step that it matches, or drops it if there is none. Safe in a UCX callback. */
void exec_receive(struct sched_exec *exec, struct link *from, const struct packet_header *header,
                  const struct packet *packet);

/* Starts every step that is ready. Returns true if there was one. BUFFER_DATA must already be filled. */
bool exec_progress(struct sched_exec *exec);

/* Returns true if every step has finished. */
static inline bool exec_is_done(const struct sched_exec *exec)
{
    return exec->unfinished == 0;
}
