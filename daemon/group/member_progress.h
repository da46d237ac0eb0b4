/* Reads a member's progress from the shared segment, on the main thread. The member can write anything
 * there at any time, so the result is untrusted and may be out of date. */
#pragma once

#include "daemon/group/group.h"

struct member_progress {
    uint64_t posted, retired; /* its last posted and retired calls; the last CALLS_IN_FLIGHT have slots */
    uint64_t waits_in; /* its first call that still needs something of another rank or node, or 0 */
    bool stopped; /* it is in a blocking call, but has shown no activity for STOPPED_AFTER */
};

/* State for one pass over a group's members. It caches which calls all members have posted, so that the
 * pass is not quadratic. Set `group` and zero the rest. */
struct progress_scan {
    const struct group *group;
    uint64_t complete[SLOTS];
};

/* Returns the progress of the member with this index. */
struct member_progress member_progress_of(struct progress_scan *scan, uint32_t member);

/* A member's oldest unfinished send or receive. */
struct message_progress {
    int64_t since; /* NEVER if there is none */
    const struct member *end; /* NULL for a receive from any rank that has no match yet */
    uint64_t call; /* in the end's channel */
    bool has_others;
};

/* Returns that message of a member that is still present. */
struct message_progress message_progress_of(const struct member *member);
