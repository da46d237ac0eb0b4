/* Puts a call's buffers where its path says (see proto/local/path.h), and writes the call's slot. The caller
 * holds the group's lock. */
#pragma once

#include "client/lib/op/group.h"

struct placement {
    bool blocking;
    const struct hold *earlier; /* held the buffers while the call waited for earlier ones; or NULL */
    place places[SIDES], table;
    struct bounce_buffer bounce;
};

/* Holds the buffers in `group->spare`, sets its path, and places the buffers. On an error,
 * `args` has a fault. Unless the error is COLLD_ERR_ARGUMENT, colld_last_error has the details. */
colld_status placement_choose(struct placement *placement, struct colld_group *group, struct coll_args *args);

/* Fills the member's next slot and any data that goes with it, then publishes the slot. Wakes nobody. */
void placement_post(const struct placement *placement, struct colld_group *group,
                    const struct coll_args *args);

/* Returns the buffer if the member itself copies it through the shared segment, or else NULL. */
static inline void *placement_copied_buffer(const struct placement *placement, const struct coll_args *args,
                                            enum side side)
{
    return placement->places[side] == PLACE_SHM && !args->signature.fault ? args->buffers[side] : NULL;
}
