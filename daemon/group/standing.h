/* How far a member has got, as the main thread reads it off the board. The member may have written anything
 * there, and may move on at any moment. */
#pragma once

#include "daemon/group/group.h"

struct standing {
    uint64_t posted, retired; /* its last such calls; the slots of the last CALLS_IN_FLIGHT hold them */
    uint64_t waits_in; /* its first call that still needs something of another rank or node, or 0 */
    bool stopped; /* it is in a blocking call, but has long neither worked nor looked around */
};

struct standing standing_of(const struct group *group, uint32_t member);
