/* A group's neighbours at first are those of its agreement. Any other node that an algorithm exchanges data
 * with becomes one then, so a node that is waited for is always one that is watched, and that will tell of a
 * break. */
#pragma once

#include "daemon/group/group.h"

/* This node has begun to exchange data with a node. */
void neighbour_add(struct group *group, uint32_t group_node);

/* A node that does not have the group answers with a break. */
void neighbour_notify(const struct group *group, uint32_t node);
/* A peer has begun to exchange data. If the group has broken or ended here, the peer hears how. */
void neighbour_take_notice(struct groups *groups, uint32_t node, uint64_t generation);

/* Keeps how a group ended, for peers that meet this node late. */
void tombstone_add(struct groups *groups, const Pb__Failure *failure);
bool tombstone_exists(const struct groups *groups, uint64_t generation);
/* Tells a node how a group that is no longer here has ended. Returns the first call that failed, or 0. */
uint64_t tombstone_send(const struct groups *groups, uint32_t node, uint64_t generation);

/* Before each heartbeat. After an alltoall every node has met every other, so those get heartbeats only from
 * a group that waits for them: in a call that is held up, or in a pause. */
void neighbours_monitor(struct groups *groups);
