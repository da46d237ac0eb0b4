/* Joining a group. */
#pragma once

#include "client/lib/op/group.h"

/* The arguments have been checked. With a `parent`, the group has its timeout and the join fails if it
 * breaks. A `timeout_ms` of 0 gives the join the group's timeout. */
colld_status group_join(const char *name, int rank, int size, uint32_t timeout_ms,
                        const struct colld_group *parent, struct colld_group **out);

/* For the daemon, from a group's timeout. */
uint32_t join_timeout_ms(int64_t timeout);

/* Fills a new group, which has its connection, by a request that is answered as a join. The daemon answers
 * within `longest`. */
colld_status join_ask(struct colld_group *group, Pb__Request *request, int64_t longest,
                      struct answer *answer);
