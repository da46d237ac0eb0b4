/* Forms a channel (see daemon/group/channel.h) when either of its ends first uses it.
 *
 * That rank does not wait for its peer. Its node sends the peer's node an Invitation, and that node enters
 * the join on the peer's behalf, or answers with a Refusal. The sender's node is the coordinator. When the
 * peer later opens the channel itself, it finds that it is a member already. */
#pragma once

#include "daemon/join/local_join.h"

/* Answers a client's request for a channel of `parent`, now or once the channel has formed. */
void channel_join_open(struct joins *joins, const struct member *parent, uint32_t request_id,
                       const Pb__OpenChannel *request);

/* Sends an Invitation if this is the join of a channel that only one end has asked for. */
void channel_join_invite(const struct local_join *join);

/* Handles an Invitation from `node`, which may be this one. */
void channel_join_take_invitation(struct joins *joins, uint32_t node, const Pb__Invitation *invitation);

/* Answers a client's request for the channels to `parent` that it has not opened yet. */
void channel_join_list_invitations(const struct member *parent, uint32_t request_id);

/* Fails the joins of those channels that cannot form now that `parent` has failed. */
void channel_joins_lose_parent(const struct joins *joins, const struct group *parent);

/* Joins a channel on behalf of its end `rank`, whose join an earlier daemon had. Does nothing if that rank
 * has gone. */
void channel_join_reenter(struct joins *joins, const Pb__Channel *channel, uint32_t rank);
