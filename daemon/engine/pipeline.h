/* A large call among nodes. It is cut into segments, each of which is collected, run through a schedule and
 * delivered in a lane of its own, so the stages overlap and memory does not grow with the message. */
#pragma once

#include "daemon/algorithms/choice.h"
#include "daemon/engine/executor.h"
#include "daemon/engine/members.h"

/* The lanes' memory, kept between calls so that idle groups hold none and busy ones fault none in. */
struct lane_pool {
    struct lane_memory {
        void *base;
        size_t bytes;
    } spares[4];
    size_t count;
};

void lane_pool_drain(struct lane_pool *pool);

struct cached_schedule {
    builder *algorithm;
    struct shape shape;
    struct schedule schedule;
};

struct pipeline {
    struct contents contents;
    struct wire *wire;
    struct members *members;
    struct lane_pool *pool;
    uint32_t radix, depth, segment_fragments;

    struct cached_schedule full, last; /* the last segment may be shorter */
    struct lane_memory memory; /* none between calls */
    uint64_t collected, delivered; /* fragments */
    /* A node works on `depth` segments at a time. A peer that has finished one has heard from this node in
     * it (see add_credits), so it is at most `depth` further on, and twice as many lanes always have room. */
    struct run lanes[2 * DEPTH_MAX];
};

void pipeline_open(struct pipeline *pipeline, struct wire *wire, struct members *members,
                   const Pb__Tuning *tuning);
/* Accepts zeros. */
void pipeline_close(struct pipeline *pipeline);

/* Before the agreement, since a peer that finishes that first starts to send. `root` is a node. */
int pipeline_begin(struct pipeline *pipeline, struct lane_pool *pool, uint32_t root);
/* Does nothing unless a call has begun. No parcel of it may be in flight. */
void pipeline_end(struct pipeline *pipeline);

/* The run for a segment of the call under way, or NULL if no peer could be sending it now. */
struct run *pipeline_run(struct pipeline *pipeline, uint32_t segment);

/* Each does a bounded amount and says whether there was anything. Collecting may start before agreement. */
bool pipeline_collect(struct pipeline *pipeline);
bool pipeline_progress(struct pipeline *pipeline);

static inline bool pipeline_is_done(const struct pipeline *pipeline)
{
    return pipeline->delivered == pipeline->members->call.fragments;
}
