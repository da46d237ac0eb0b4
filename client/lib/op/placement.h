/* Puts a call's buffers where its path says (see proto/local/path.h), and writes the call's slot. The caller
 * holds the group's lock. */
#pragma once

#include "client/lib/op/group.h"

struct placement {
    bool blocking;
    const struct hold *earlier; /* held the buffers while the call waited for earlier ones; or NULL */
    place places[SIDES], table;
    struct bounce_buffer bounce;
    bool read_in_place; /* the other members have mapped the input, at `places[INPUT]` */
};

/* Holds the buffers in `group->spare`, sets its path, and places the buffers. On an error,
 * `args` has a fault. If that is FAULT_RESOURCES or FAULT_GPU, colld_last_error has the details. */
colld_status placement_choose(struct placement *placement, struct colld_group *group, struct coll_args *args);

/* Fills the member's next slot and its data, publishes the slot, and wakes whoever waited for it. */
void placement_post(const struct placement *placement, struct colld_group *group,
                    const struct coll_args *args);

/* Copies an input, or its first fragment, to where the other processes expect it with the post. */
void placement_stage_input(const struct colld_group *group, const struct coll_args *args, uint64_t number,
                           const void *input);

/* Returns the buffer if the member itself moves its data, or else NULL. */
static inline void *placement_copied_buffer(const struct colld_request *request, enum side side)
{
    return request->path.buffers[side] == IN_SHM && !request->args.signature.fault
               ? request->args.buffers[side]
               : NULL;
}
