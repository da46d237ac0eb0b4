/* How a call's data will travel: over the shared segment, from the caller's regions, or from one that stands
 * in for private memory. */
#pragma once

#include "client/lib/op/group.h"

struct posting {
    bool blocking;
    const struct hold *earlier; /* on the buffers while the call waited its turn, or NULL */
    place places[SIDES], table;
    bool packed[SIDES]; /* the daemon finds this side's blocks back to back */
    struct stand_in stand_in;
};

/* Has the spare request hold the buffers. May give the order a fault, and then returns its status;
 * colld_last_error has more if that is not COLLD_ERR_ARGUMENT. */
colld_status posting_choose(struct posting *posting, struct colld_group *group, struct order *order);

/* Fills the member's next slot, and the cells that go with it, and stamps it. */
void posting_post(const struct posting *posting, struct colld_group *group, const struct order *order);

/* The buffer, if the member itself is to pass it over the shared segment. */
static inline void *posting_own_side(const struct posting *posting, const struct order *order, enum side side)
{
    return posting->places[side] == PLACE_SHM && !order->signature.fault ? order->buffers[side] : NULL;
}
