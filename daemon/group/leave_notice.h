/* Lets a node whose ranks have all left go, as in a restart, without failing a last call that another node
 * has yet to finish. */
#pragma once

#include "daemon/group/group.h"

/* For a group that has ended here. */
void leave_notice_send(const struct group *group);
void leave_notice_take(struct groups *groups, uint32_t node, uint64_t generation);

/* The node's daemon, or the route to it, has gone. Returns true if the group should need nothing more of it.
 * Since its last data may still have been lost, the group breaks if a call is unfinished after peer_timeout.
 */
bool leave_notice_note_loss(struct group *group, uint32_t group_node);
