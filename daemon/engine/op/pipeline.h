/* A call that does not ride in its agreement. It is cut into segments, each of which is collected, run
 * through a schedule and delivered in a pipeline slot of its own, so the stages overlap and memory does not
 * grow with the message. */
#pragma once

#include "daemon/engine/op/executor.h"
#include "daemon/engine/op/pipeline_slot.h"

struct early_packet;

struct pipeline {
    struct contents contents;
    struct wire *wire;
    struct members *members;
    struct staging_buffer_pool *pool;

    const struct plan *plan; /* NULL between calls */
    uint64_t collected, delivered; /* fragments */
    /* A node works on `depth` segments at a time. A peer that has finished one has heard from this node in
     * it (see add_credits), so it is at most `depth` further on, and twice as many pipeline slots always have
     * room. */
    struct pipeline_slot *pipeline_slots[2 * DEPTH_MAX];
    struct early_packet *early;
};

void pipeline_open(struct pipeline *pipeline, struct wire *wire, struct members *members);
/* Accepts zeros. */
void pipeline_close(struct pipeline *pipeline);

/* Before the agreement if it can be, since a peer that finishes that first starts to send. Borrows `plan`. */
void pipeline_begin(struct pipeline *pipeline, const struct plan *plan);
/* After the agreement: opens the routes that the call needs. */
void pipeline_set_out(const struct pipeline *pipeline);
/* Does nothing unless a call has begun. No piece of it may be in flight. */
void pipeline_end(struct pipeline *pipeline);

/* Records a packet of the call under way. A v form has no plan until its agreement is over, so its first
 * packets may have to be kept until then. Safe inside UCX. */
void pipeline_receive(struct pipeline *pipeline, struct link *from, const struct header *header,
                      const struct packet *packet);

/* Each does a bounded amount and says whether there was anything. Collecting may start before agreement. */
bool pipeline_collect(struct pipeline *pipeline);
bool pipeline_progress(struct pipeline *pipeline);

static inline bool pipeline_is_done(const struct pipeline *pipeline)
{
    return pipeline->delivered == pipeline->members->call.fragments;
}
