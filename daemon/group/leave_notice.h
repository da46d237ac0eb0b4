/* Lets a node whose ranks have all left disconnect or restart, without failing a last call that another
 * node has yet to finish. The node sends its neighbours a leave notice, which says that it has sent all
 * its data. */
#pragma once

#include "daemon/group/group.h"

/* Sends the notice for a group that has ended here, if it ended because a rank left between calls. */
void leave_notice_send(const struct group *group);

/* Records a neighbour's leave notice, and tells the data thread. */
void leave_notice_take(struct groups *groups, uint32_t node, uint64_t generation);

/* Handles the loss of a node's daemon, or of the route to it. Returns true if the group should need
 * nothing more from that node. Its last data may still have been lost, so the group fails if a call is
 * unfinished after peer_timeout. */
bool leave_notice_note_loss(struct group *group, uint32_t group_node);
