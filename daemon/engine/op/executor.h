/* The executor: runs any algorithm's schedule on real buffers and routes, on the data thread.
 *
 * A step starts when all steps that it depends on have finished. Nodes exchange three kinds of packet:
 *   PACKET_DATA   all or part of a send, or its rendezvous descriptor
 *   PACKET_KEY    the address and remote key of an exposed span, which lets a put or get start
 *   PACKET_DONE   the put or get has finished, which ends the matching expose */
#pragma once

#include "daemon/algorithms/patterns/schedule.h"
#include "daemon/engine/op/wire.h"

/* Callbacks that interpret the data in a schedule's spans. Embedded in the owner of the runs. */
struct contents {
    void (*reduce)(const struct contents *contents, void *out, const void **sources, uint32_t count,
                   size_t bytes);
    /* Returns how many bytes of a span to send to a peer. If NULL, whole spans are sent. */
    size_t (*measure)(const struct contents *contents, const void *span, uint32_t peer);
};

struct task;

/* One execution of a schedule. The owner sets the first five fields and zeroes the rest. */
struct run {
    struct wire *wire;
    const struct contents *contents;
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

/* Allocates the tasks for a schedule, so that run_open cannot fail. Returns 0 or -ENOMEM. */
int run_reserve(struct run *run, const struct schedule *schedule);
/* Frees the run's tasks. None of its transfers may be in flight. */
void run_clear(struct run *run);

/* Prepares the run for one segment of a call, unless it is already open for that segment. Borrows
 * `schedule`. The run then accepts packets, even before this node's own data is ready. */
void run_open(struct run *run, const struct schedule *schedule, uint64_t call, uint32_t segment);

/* Handles a packet for the step that it matches, or drops it if there is none. Safe in a UCX callback. */
void run_receive(struct run *run, struct link *from, const struct header *header,
                 const struct packet *packet);

/* Starts every step that is ready. Returns true if there was one. BUFFER_DATA must already be filled. */
bool run_progress(struct run *run);

/* Returns true if every step has finished. */
static inline bool run_is_done(const struct run *run)
{
    return run->unfinished == 0;
}
