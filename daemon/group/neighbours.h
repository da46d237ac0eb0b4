/* Tracks a group's neighbours: the nodes that this one monitors and exchanges Failures with.
 *
 * At first they are its peers in the agreement. Any other node becomes a neighbour when an algorithm first
 * exchanges data with it. So every node that a call waits for is monitored, and will report a failure. A
 * tombstone keeps the Failure of a group that has ended here, for peers that ask late. */
#pragma once

#include "daemon/group/group.h"

/* Makes a node a neighbour and notifies it, unless it already is one. Fails the group if out of memory. */
void neighbour_add(struct group *group, uint32_t group_node);

/* Handles the notice that makes a peer a neighbour. If the group has failed or ended here, sends the peer the
 * Failure. */
void neighbour_take_notice(struct groups *groups, uint32_t node, uint64_t generation);

/* Keeps a copy of an ended group's Failure, replacing the oldest if the table is full. Does nothing if out
 * of memory. */
void tombstone_add(struct groups *groups, const Pb__Failure *failure);

/* Returns true if this generation is known to have ended here. */
bool tombstone_exists(const struct groups *groups, uint64_t generation);

/* Sends `node` the Failure of a group that is no longer here. */
void tombstone_send(const struct groups *groups, uint32_t node, uint64_t generation);

/* Chooses the neighbours for the next heartbeat; call it before each. After an alltoall every node is a
 * neighbour of every other. So neighbours added after setup get heartbeats only while a call is held up or
 * the group resumes. */
void neighbours_monitor(struct groups *groups);
