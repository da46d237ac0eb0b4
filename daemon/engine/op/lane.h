/* The memory, schedule and run of one segment. A lane keeps its schedule for as long as segments keep their
 * shape, from one call to the next too. */
#pragma once

#include "daemon/engine/local/cargo.h"
#include "daemon/engine/op/executor.h"
#include "daemon/engine/op/plan.h"
#include "daemon/engine/op/slab.h"

struct lane {
    struct segment segment;
    struct run run;
    struct slab *slab; /* none between calls */
    struct charge charge;

    const struct algorithm *algorithm;
    struct shape shape;
    struct schedule schedule;
    size_t bounds[]; /* the segment's two lists, and then those that the schedule was built for */
};

/* NULL if out of memory. lane_free accepts NULL. */
struct lane *lane_new(struct wire *wire, const struct contents *contents);
void lane_free(struct lane *lane);

/* Readies the lane for a segment of the members' call. Returns 0 or -ENOMEM. */
int lane_load(struct lane *lane, const struct members *members, const struct plan *plan, uint32_t number,
              struct slab_pool *pool);
/* Gives its memory back. */
void lane_unload(struct lane *lane, struct slab_pool *pool);
