/* The executor: runs any algorithm's schedule on real buffers and routes, on the data thread.
 *
 * A step starts when all steps that it depends on have finished. Nodes exchange three kinds of packet:
 *   PACKET_DATA   all or part of a send, or its rendezvous descriptor
 *   PACKET_KEY    the address and remote key of an exposed span, which lets a put or get start
 *   PACKET_DONE   the put or get has finished, which ends the matching expose
 *
 * Spans refer to a segment's staging buffer, but the data need not be there. A step reads through the
 * segment's `current` map, so a send may go straight from a member's input. A final write goes through its
 * `outputs` map, straight to a member's output, if that output may be written by then. A packet that is only
 * to be reduced with local data is reduced as it arrives, from UCX's own buffer.
 *
 * Over RDMA, the adapter fetches a rendezvous payload straight to a member's output if it can. Any other is
 * fetched to the staging buffer, and then consumed like an eager packet. */
#pragma once

#include "daemon/algorithms/patterns/schedule.h"
#include "daemon/engine/local/layout_ops.h"
#include "daemon/engine/op/group_net.h"

struct task;

/* One execution of a schedule. The owner sets the first seven fields and zeroes the rest. */
struct sched_exec {
    struct group_net *net;
    struct members *members;
    struct segment *segment;
    uint64_t rendezvous_bytes;
    enum protocol rendezvous; /* for a message of that size or more */
    struct memory *staging; /* contains the buffers */
    uint8_t *buffers[BUFFER_COUNT];

    const struct schedule *schedule;
    uint64_t exchange;
    uint32_t number; /* of the segment */
    bool collected; /* the segment has all its inputs; the owner sets this */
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

/* Prepares the execution for one segment of the call that `exchange` opens. Borrows `schedule`. The execution
 * then accepts packets, even before this node's own data is ready. */
void exec_open(struct sched_exec *exec, const struct schedule *schedule, uint64_t exchange, uint32_t number);
/* Ends the execution, finished or not. None of its transfers may be in flight. */
void exec_close(struct sched_exec *exec);

/* Handles a packet for the step that it matches, or drops it if there is none. Safe in a UCX callback. */
void exec_receive(struct sched_exec *exec, struct link *from, const struct packet_header *header,
                  const struct packet *packet);

/* Starts every step that is ready. Returns true if there was one. The segment must be collected. */
bool exec_progress(struct sched_exec *exec);

/* Returns true if every step has finished. */
static inline bool exec_is_done(const struct sched_exec *exec)
{
    return exec->unfinished == 0;
}
