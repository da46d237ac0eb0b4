/* The one executor: runs any schedule over real buffers and routes. */
#pragma once

#include "daemon/algorithms/patterns/schedule.h"
#include "daemon/engine/op/wire.h"

/* What a schedule's spans hold. Embedded in the owner of the runs. */
struct contents {
    void (*reduce)(const struct contents *contents, void *out, const void **sources, uint32_t count,
                   size_t bytes);
    /* How much of a span is worth sending to a peer. NULL if all of it. */
    size_t (*measure)(const struct contents *contents, const void *span, uint32_t peer);
};

struct task;

/* One pass through a schedule. Its owner sets the first five fields and zeroes the rest. */
struct run {
    struct wire *wire;
    const struct contents *contents;
    uint64_t rendezvous_bytes;
    const struct registered *memory; /* that holds the buffers; NULL will do if no step is one-sided */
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

/* Makes room for a schedule, so that nothing later can fail. */
int run_reserve(struct run *run, const struct schedule *schedule);
/* No piece of the run may be in flight. */
void run_clear(struct run *run);

/* Readies the run for a segment of a call, unless it is ready already. From then on it takes packets, and
 * they may come before this node has anything to give. */
void run_open(struct run *run, const struct schedule *schedule, uint64_t call, uint32_t segment);

/* Copies a packet to its place and notes that. Safe inside UCX. Drops one that fits nowhere. */
void run_receive(struct run *run, struct link *from, const struct header *header,
                 const struct packet *packet);

/* Does every step that is ready, and says whether there was one. BUFFER_DATA must be filled by now. */
bool run_progress(struct run *run);

static inline bool run_is_done(const struct run *run)
{
    return run->unfinished == 0;
}
