/* Starts a member's share of a call in which the members may do the node's work. The caller holds the group's
 * lock.
 *
 * Who does the work is known only once all have posted, and it can change. A blocking member that meant the
 * others to read its input in place must copy it after all, if another member needs the daemon. And the
 * daemon delegates a non-blocking call to the members, if they all wait for it. In both cases a member
 * stages its input after the post, and then says so in its `staged` counter. */
#pragma once

#include "client/lib/op/group.h"

/* Starts the member's work on a call that all members have posted. `reduce_mode` is what they have found. */
void lending_begin(struct colld_request *request, enum reduce_mode reduce_mode);

/* Promises to wait for every call up to `call`, and to work on it if the daemon asks. */
static inline void lending_offer(const struct colld_group *group, uint64_t call)
{
    struct member_area *area = shm_member_area(&group->shm, group->work.member);
    if (area->waits_for < call)
        store_release(&area->waits_for, call);
}

/* Takes over a call that the daemon has delegated to the members. Returns false until every member has staged
 * its input. */
bool lending_take_over(struct colld_request *request);
