/* Runs the resume protocol for this node's groups: it connects resume.h to the data threads and to the other
 * daemons, and removes a group once it has ended. */
#pragma once

#include "daemon/group/group.h"

/* Creates the timer that repeats messages. Returns 0 or -ENOMEM. */
int recovery_start(struct groups *groups);

/* Frees that timer. Accepts `groups` for which it was never created. */
void recovery_stop(struct groups *groups);

/* Sets up the protocol in a new group. */
void recovery_prepare(struct group *group);

/* Resumes a group whose Formation names an earlier daemon of this node. Its runner must have been added. */
void recovery_begin_after_restart(struct group *group);

/* Handles the data thread's reports. */
void recovery_take_route_failure(struct group *group, const struct route_failure *failure);
void recovery_take_stopped(struct group *group, uint32_t epoch, struct position position);
void recovery_take_finished(struct group *group);

/* Handles a message from a node of the cluster, which may be this one. */
void recovery_take_message(struct groups *groups, uint32_t node, const Pb__Resume *message);

/* Sends a node again whatever it may have missed. Call it whenever the control link to it has come up. */
void recovery_find_node(struct groups *groups, uint32_t node);

/* Handles the loss of a node for good. Fails every group that has ranks on it and formed no later than
 * `until`, unless that has closed in good order. */
void recovery_lose_node(struct groups *groups, uint32_t node, const char *why, int64_t until);

/* Call after the group has failed, or a member has gone. Asks the data thread to remove the group, once it
 * has no members and no other node needs it. */
void recovery_review(struct group *group);
