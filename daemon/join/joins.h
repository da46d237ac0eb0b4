/* The joins and shrinks in progress on this node. Everything in this folder runs on the main thread.
 *
 * A join uses these messages, from peer.proto:
 *
 *   Offer    Node to coordinator: all ranks that wait on the node. See local_join.h.
 *   OwnRank  Coordinator to node: the lowest rank that waits on the coordinator itself.
 *   Refusal  Coordinator to node: the joins with these tickets have failed. See coordinator.h.
 *   Formed   Coordinator to the group's first node: the Formation, which describes the group.
 *   Passed   Node to neighbour: the Formation, forwarded. See formation.h.
 *   Ready    Node to neighbour: the sender can receive the group's data.
 *
 * A ticket identifies one rank's join on its node. A shrink adds the messages in survivor_query.h, and a
 * channel the one in channel_join.h. */
#pragma once

#include "daemon/group/group.h"

struct joins {
    struct runtime *runtime;
    const struct clients *clients;
    struct groups *groups;
    struct local_join *local_joins; /* joins in which this node's ranks wait, by user and name */
    struct join_table *join_tables; /* joins that this node coordinates, by user and name */
    uint64_t last_ticket;
};
