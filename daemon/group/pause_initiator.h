/* The pause protocol stops a group on all its nodes between the same two calls, so that this node's daemon
 * can restart. This is the initiator's side, and pause_participant.h is the participant's.
 *
 * In each stage the initiator sends Pause to every node and waits for all to answer Paused. HOLD and DRAIN
 * include the initiator itself.
 *
 *   HOLD    Each node stops agreeing to calls, and reports the last call that it agreed to. If any node
 *           has agreed to a call, all ranks have posted it. So the highest reported call can finish
 *           without waiting for a rank.
 *   DRAIN   Each node finishes up to that call, closes its routes, and discards its state of the next
 *           agreement.
 *   RESUME  The new daemon sends its addresses. Each node starts the next call again from the members'
 *           slots.
 *
 * Requests are repeated until they are answered, and answers depend only on the group's state. So any
 * number of nodes may restart at once. */
#pragma once

#include "daemon/group/group.h"

/* Starts HOLD, which DRAIN follows automatically. Fails the group if out of memory. */
void pause_begin(struct group *group);

/* Returns true if there is nothing to wait for: the group has drained, is not pausing, or has failed from
 * its first call. */
bool pause_is_settled(const struct group *group);

/* Returns true if every node has answered DRAIN. */
bool pause_has_drained(const struct group *group);

/* Starts RESUME, in the new daemon. Unreachable nodes are retried, and the group fails if one has not
 * answered within peer_timeout. */
void pause_resume(struct group *group);

/* Returns true while RESUME is in progress. */
bool pause_is_resuming(const struct group *group);

/* Handles a Paused message. Ignores one for another stage or another incarnation of this daemon. */
void pause_take_answer(struct groups *groups, uint32_t node, const Pb__Pause *answer);

/* Stops waiting in this stage for an unreachable node, when the group is closing and no longer needs it. */
void pause_skip_node(struct group *group, uint32_t group_node);

/* Ends the pause of a group that is being freed. Sends RESUME once so that the other nodes continue,
 * unless the daemon is stopping. */
void pause_abandon(struct group *group);
