/* A pipeline slot holds the buffers, schedule and execution of one segment. It reuses its schedule for as
 * long as the algorithm and the shape stay the same, even across calls. */
#pragma once

#include "daemon/engine/local/layout_ops.h"
#include "daemon/engine/op/executor.h"
#include "daemon/engine/op/plan.h"
#include "daemon/engine/op/staging_buffer.h"
#include "daemon/engine/redo/redo_log.h"

struct pipeline_slot {
    struct segment segment;
    struct sched_exec exec;
    struct staging_buffer *buffer; /* NULL between calls */
    const struct logged_segment *logged; /* if it is collected from the redo log */

    const struct algorithm *algorithm;
    struct shape shape;
    struct schedule schedule;
    size_t bounds[]; /* the segment's two bounds arrays, then a copy of those the schedule was built for */
};

/* Allocates an empty slot. Borrows `net` and `members`. Returns NULL if out of memory. */
struct pipeline_slot *pipeline_slot_new(struct group_net *net, struct members *members);
/* Frees a slot, which must have been unloaded. Accepts NULL. */
void pipeline_slot_free(struct pipeline_slot *slot);

/* What a slot needs to know of its call. */
struct pipeline_call {
    const struct plan *plan; /* NULL between calls */
    uint64_t exchange; /* the number of the one that opens the call */
    uint64_t first; /* segment; it is 0 unless the call is being redone */
    uint64_t written; /* fragments that had been written to the outputs before */
    struct redo_log *log;
    struct staging_buffer_pool *pool;
};

/* Prepares the slot for one segment, and charges its staging buffer to the user. Set `logged` first. Returns
 * 0, -ENOMEM or -EDQUOT. */
int pipeline_slot_load(struct pipeline_slot *slot, struct members *members,
                       const struct pipeline_call *pipeline_call, uint32_t number);
/* Returns the staging buffer to the pool, or abandons it if a peer may still access it. */
void pipeline_slot_unload(struct pipeline_slot *slot, struct staging_buffer_pool *pool);
