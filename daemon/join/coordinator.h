/* The coordinator of a join. It collects the nodes' offers, refuses joins that cannot succeed, and forms
 * the group once every rank is present. A running group has no coordinator. */
#pragma once

#include "daemon/join/joins.h"

/* Handles an Offer, which replaces the node's previous one. May form the group or refuse ranks. May take
 * `*notice`. */
void coordinator_take_offer(struct joins *joins, uint32_t node, Pb__Notice **notice);

/* Handles a node's answer to a SurvivorQuery. If the survivors have already formed a group, forwards its
 * Formation and refuses the ranks that are not in it. */
void coordinator_take_survivor_count(struct joins *joins, uint32_t node, const Pb__SurvivorCount *count);

/* Drops a lost node's offers, and fails the joins in which it had ranks. Shrinks continue without it.
 * `until` is as for survivor_query_lose_node. */
void coordinator_lose_node(struct joins *joins, uint32_t node, const char *why, int64_t until);

/* Drops the offers of a node that was cut off and is back. It sends those that still hold again. */
void coordinator_find_node(struct joins *joins, uint32_t node);

/* Frees every join table without notifying any node. */
void coordinator_free(struct joins *joins);

/* Tells `node` to fail the joins that have these tickets. */
void refusal_send(struct peers *peers, uint32_t node, const struct group_name *name, uint64_t *tickets,
                  size_t count, Pb__Status status, const char *why);
