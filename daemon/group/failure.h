/* How groups break and end. A break names the first call that cannot finish; earlier ones still do, which
 * is why a rank that goes after its last call fails nobody. Each node passes a break that reaches further
 * back than it knew of to its neighbours. */
#pragma once

#include "daemon/group/group.h"

/* Breaks the group from the member's first unfinished call, with the cause "rank 3 (pid 812 on a) WHAT". */
void failure_blame(const struct member *member, Pb__Status status, const char *what);

/* The member has `left`, or else its process is gone. With the last member, the group ends. */
void failure_lose_member(struct member *member, bool left);

uint64_t failure_first_unfinished(const struct member *member);
void failure_time_out(struct group *group, uint64_t call, const char *cause);

/* Fails every unfinished call. */
void failure_abort(struct group *group, const char *cause);
void failure_out_of_memory(struct group *group, bool over_limit);
/* A join's time is up, and this neighbour is still not ready. */
void failure_await_no_longer(struct group *group, uint32_t node);

/* Fails every unfinished call, with the cause "the daemon on a WHAT". */
void failure_interrupt(struct group *group, const char *what);
void failure_lose_group_node(struct group *group, uint32_t group_node, const char *why);
/* Breaks every group with ranks on the node that formed before `until`, unless that is away for a restart. */
void failure_lose_node(struct groups *groups, uint32_t node, const char *why, int64_t until);
void failure_lose_route(struct group *group, uint32_t group_node, uint32_t rail, const char *why);

void failure_take_failure(struct groups *groups, const Pb__Failure *failure);
void failure_tell(const struct groups *groups, uint32_t node, const Pb__Failure *failure);
void failure_spread(const struct group *group);

/* The ranks that the cause says are lost, to be freed. NULL if out of memory. */
uint32_t *failure_list_lost(const struct group *group, size_t *count);
