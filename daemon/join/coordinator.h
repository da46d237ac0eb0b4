/* A group's coordinator: it gathers the nodes' offers, refuses joins that cannot work, and forms the group
 * once every rank is there. After that, the group has no further need of it. */
#pragma once

#include "daemon/join/join_table.h"
#include "daemon/join/joins.h"

/* May take `*notice`. */
void coordinator_take_offer(struct joins *joins, uint32_t node, Pb__Notice **notice);

void coordinator_take_survivor_count(struct joins *joins, uint32_t node,
                                     const Pb__SurvivorCount *survivor_count);

void coordinator_lose_node(struct joins *joins, uint32_t node, const char *why, int64_t until);
void coordinator_free(struct joins *joins);

/* Has a node's local join fail one of its joins. */
void refusal_send(struct peers *peers, uint32_t node, const struct group_name *name, uint64_t ticket,
                  Pb__Status status, const char *why);
