/* How far a member has got, as the main thread reads it off the shared segment. The member may have written
 * anything there, and may move on at any moment. */
#pragma once

#include "daemon/group/group.h"

struct member_progress {
    uint64_t posted, retired; /* its last such calls; the slots of the last CALLS_IN_FLIGHT hold them */
    uint64_t waits_in; /* its first call that still needs something of another rank or node, or 0 */
    bool stopped; /* it is in a blocking call, but has long neither worked nor looked around */
};

/* One look at a group's members. It remembers which calls all have posted, or a look would cost the square of
 * their number. Starts as zeros but for the group. */
struct look {
    const struct group *group;
    uint64_t complete[SLOTS];
};

struct member_progress member_progress_of(struct look *look, uint32_t member);
