/* Error messages about lost ranks, shared so that joins and calls use the same wording. */
#pragma once

#include "daemon/config/node_table.h"
#include "peer.pb-c.h"
#include "proto/shm/group_shm.h"

/* Writes "rank 3 (pid 812 on NODE) has died during the join". */
void describe_death_in_join(const Pb__JoiningRank *rank, const char *node, char cause[CAUSE_BYTES]);

/* Returns the lowest of the offer's first `count` ranks, which messages use to stand for the node. `count`
 * must be at least 1. */
Pb__JoiningRank *lowest_joining_rank(const Pb__Offer *offer, size_t count);

/* Writes "rank 3 (pid 812 on node2) and 2 more there were lost with WHAT (node1 says: WHY)". */
void describe_lost_group_node(const struct node_table *node_table, const Pb__GroupNode *group_node,
                              const char *what, const char *why, char cause[CAUSE_BYTES]);

/* Writes the same message for the offer's first `count` ranks, which were lost with their daemon. */
void describe_lost_joining_ranks(const struct node_table *node_table, const Pb__Offer *offer, size_t count,
                                 const char *why, char cause[CAUSE_BYTES]);

#define CANNOT_SET_UP "the daemon on %s cannot set the group up: %s"
#define ITS_DAEMON "that node's daemon"
