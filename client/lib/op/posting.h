/* Chooses how a call's data reaches the daemon, and writes the call's slot. Data is copied through the
 * shared segment, accessed directly in the caller's regions, or copied to a bounce buffer. The caller
 * holds the group's lock. */
#pragma once

#include "client/lib/op/group.h"

struct posting {
    bool blocking;
    const struct hold *earlier; /* held the buffers while the call waited for earlier ones; or NULL */
    place places[SIDES], table;
    bool packed[SIDES]; /* the daemon finds this side's blocks back to back */
    struct bounce_buffer bounce;
};

/* Holds the buffers in `group->spare`, and chooses the path of the input and the output. On an error,
 * `order` has a fault. Unless the error is COLLD_ERR_ARGUMENT, colld_last_error has the details. */
colld_status posting_choose(struct posting *posting, struct colld_group *group, struct order *order);

/* Fills the member's next slot and any data that goes with it, then publishes the slot. Wakes nobody. */
void posting_post(const struct posting *posting, struct colld_group *group, const struct order *order);

/* Returns the buffer if the member itself copies it through the shared segment, or else NULL. */
static inline void *posting_copied_buffer(const struct posting *posting, const struct order *order,
                                          enum side side)
{
    return posting->places[side] == PLACE_SHM && !order->signature.fault ? order->buffers[side] : NULL;
}
