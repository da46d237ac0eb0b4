/* Runs a call that is too large, or of the wrong kind, to be piggybacked on its agreement.
 *
 * The call is split into segments. Each segment gets a pipeline slot, in which it is collected from the
 * members, exchanged by a schedule, and delivered. The stages of different segments overlap, and memory
 * use does not grow with the size of the call. */
#pragma once

#include "daemon/engine/op/executor.h"
#include "daemon/engine/op/pipeline_slot.h"

struct early_packet;

struct pipeline {
    struct group_net *net;
    struct members *members;

    struct pipeline_call call;
    bool logs; /* its segments go to the redo log */
    uint64_t logged_end; /* the segments before this are collected from there */
    uint64_t delivered_everywhere; /* segments; the owner raises this */
    uint64_t collected, delivered; /* fragments */
    /* A node works on `depth` segments at a time. A peer cannot finish a segment until this node has begun
     * it (see add_credits), so the peer is at most `depth` segments ahead. 2 * depth slots are always
     * enough. */
    struct pipeline_slot *slots[2 * DEPTH_MAX];
    struct early_packet *early;
};

/* Initializes an idle pipeline. Borrows the other arguments. Set `call.pool` before the first call. */
void pipeline_open(struct pipeline *pipeline, struct group_net *net, struct members *members,
                   struct redo_log *log);
/* Frees the slots. Call pipeline_end first if a call has begun. Accepts a zeroed struct. */
void pipeline_close(struct pipeline *pipeline);

/* Loads the first segments of the call that `exchange` opens. It starts at the segment that has `fragment`,
 * which is 0 unless the call is being redone. Call it before that exchange starts if possible, because a peer
 * that finishes it first starts sending at once. Borrows `plan`. Halts the runner on failure. */
void pipeline_begin(struct pipeline *pipeline, const struct plan *plan, uint64_t exchange, uint64_t fragment);
/* Opens the routes that the call needs. Call after the agreement. */
void pipeline_open_routes(const struct pipeline *pipeline);
/* Ends the current call, if any, and releases its staging buffers. No transfer of it may be in flight. */
void pipeline_end(struct pipeline *pipeline);
/* Ends it likewise, and drops the queued packets. It keeps the staging buffers, since a peer may still get
 * from them, until pipeline_release. */
void pipeline_suspend(struct pipeline *pipeline);
void pipeline_release(struct pipeline *pipeline);

/* Accepts a packet of the current call, or copies and queues one of a call that has not begun here. Safe in a
 * UCX callback. */
void pipeline_receive(struct pipeline *pipeline, struct link *from, const struct packet_header *header,
                      const struct packet *packet);
/* Drops the queued packets of calls that were opened before `exchange`. */
void pipeline_drop_early(struct pipeline *pipeline, uint64_t exchange);

/* Does what may be done before the agreement ends: collects segments, and sends the first. Returns true if
 * it made progress. */
bool pipeline_run_ahead(struct pipeline *pipeline);
/* Does a bounded amount of exchanging, delivering and collecting. Returns true if it made progress. */
bool pipeline_progress(struct pipeline *pipeline);

/* Returns true if every fragment has been delivered. */
static inline bool pipeline_is_done(const struct pipeline *pipeline)
{
    return pipeline->delivered == pipeline->members->call.fragments;
}

/* Returns the number of segments that have been delivered. */
static inline uint64_t pipeline_delivered_segments(const struct pipeline *pipeline)
{
    const struct plan *plan = pipeline->call.plan;
    return pipeline_is_done(pipeline) ? plan->segments : pipeline->delivered / plan->segment_fragments;
}
