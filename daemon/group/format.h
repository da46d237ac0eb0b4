/* How losses are told, the same in a join as in a call. */
#pragma once

#include "daemon/config/node_table.h"
#include "peer.pb-c.h"
#include "proto/shm/group_shm.h"

void describe_death_in_join(const Pb__JoiningRank *joining_rank, const char *node, char cause[CAUSE_BYTES]);

/* Of its first `count`. A node's ranks go by that one. */
Pb__JoiningRank *lowest_joining_rank(const Pb__Offer *offer, size_t count);

/* "rank 3 (pid 812 on node2) and 2 more there were lost with WHAT (node1 says: WHY)" */
void describe_lost_group_node(const struct node_table *node_table, const Pb__GroupNode *group_node,
                              const char *what, const char *why, char cause[CAUSE_BYTES]);
/* The same, of the first `count` in an offer, which were lost with their daemon. */
void describe_lost_joining_ranks(const struct node_table *node_table, const Pb__Offer *offer, size_t count,
                                 const char *why, char cause[CAUSE_BYTES]);

#define CANNOT_SET_UP "the daemon on %s cannot set the group up: %s"
#define ITS_DAEMON "that node's daemon"
