/* Joining a group. */
#pragma once

#include "client/lib/op/group.h"

/* The group that a new group's ranks come from. */
struct parent {
    const struct colld_group *group;
    uint32_t first; /* its rank that becomes rank 0 */
    bool splits; /* the new group inherits its timeout, and the join fails if it fails */
};

/* Joins a group and blocks until it has formed. The caller has checked the arguments. `parent` may be NULL. A
 * `timeout_ms` of 0 means the group's timeout. On success the caller owns `*out`. */
colld_status group_join(const char *name, int rank, int size, uint32_t timeout_ms,
                        const struct parent *parent, struct colld_group **out);

/* Converts a group's timeout to a join's, in milliseconds. NEVER gives the default for a join. */
uint32_t join_timeout_ms(int64_t timeout);

/* Sends a join or shrink request, and attaches `group` to the shared segment in the reply. `group` must
 * have its connection. The daemon should reply within `longest`. The caller cleans up `answer`. */
colld_status join_send_request(struct colld_group *group, Pb__Request *request, int64_t longest,
                               struct answer *answer);
