/* The participant's side of the pause protocol, which pause_initiator.h describes. A pause request records
 * that one node, possibly this one, has asked to pause a group for its restart. The group starts no new call
 * until every such node is back. */
#pragma once

#include "daemon/group/group.h"
#include "saved.pb-c.h"

#define RESTART_TIMED_OUT "it stopped for a restart, and was not back within peer_timeout"

/* Frees a group's pause requests. Accepts NULL. */
void pause_requests_free(struct pause_requests *requests);

/* Handles a Pause request from `node`. The answer is sent once the data thread has carried it out. May
 * take `message->worker`. */
void pause_request_take(struct groups *groups, uint32_t node, Pb__Pause *message);

/* Handles the data thread's reply to a quiesce request, and answers the pending Pause requests. Ignores
 * the reply to an outdated request. */
void pause_requests_take_report(struct group *group, const struct quiesce *report);

/* Returns true if the group is paused for some node's restart. */
bool pause_requests_exist(const struct group *group);

/* Includes the nodes that have paused the group in the next heartbeat. */
void pause_requests_monitor(const struct group *group);

/* Ends this node's own pause request. Call it once all other nodes know that this one is back. */
void pause_request_end_own(struct group *group);

/* Handles the loss of a node's daemon. Returns true if the node had drained the group for a restart. The
 * group then fails only if the node is not back within peer_timeout. */
bool pause_request_note_loss(struct group *group, uint32_t group_node);

/* Writes the pause requests into `saved`. `saved->pause_requests` must have an initialized message for every
 * node of the group. */
void pause_requests_save(const struct pause_requests *requests, Pb__SavedPause *saved);

/* Restores the pause requests that the previous daemon saved. The runner must already be held. Returns 0 or
 * -ENOMEM. */
int pause_requests_inherit(struct group *group, const Pb__SavedPause *saved);
