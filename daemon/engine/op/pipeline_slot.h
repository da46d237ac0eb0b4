/* The memory, schedule and run of one segment. A pipeline slot keeps its schedule for as long as segments
 * keep their shape, from one call to the next too. */
#pragma once

#include "daemon/engine/local/layout_ops.h"
#include "daemon/engine/op/executor.h"
#include "daemon/engine/op/plan.h"
#include "daemon/engine/op/staging_buffer.h"

struct pipeline_slot {
    struct segment segment;
    struct run run;
    struct staging_buffer *staging_buffer; /* none between calls */
    struct charge charge;

    const struct algorithm *algorithm;
    struct shape shape;
    struct schedule schedule;
    size_t bounds[]; /* the segment's two lists, and then those that the schedule was built for */
};

/* NULL if out of memory. pipeline_slot_free accepts NULL. */
struct pipeline_slot *pipeline_slot_new(struct wire *wire, const struct contents *contents);
void pipeline_slot_free(struct pipeline_slot *pipeline_slot);

/* Readies the pipeline slot for a segment of the members' call. Returns 0 or -ENOMEM. */
int pipeline_slot_load(struct pipeline_slot *pipeline_slot, const struct members *members,
                       const struct plan *plan, uint32_t number, struct staging_buffer_pool *pool);
/* Gives its memory back. */
void pipeline_slot_unload(struct pipeline_slot *pipeline_slot, struct staging_buffer_pool *pool);
