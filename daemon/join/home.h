/* A group's home: it gathers the nodes' offers, refuses joins that cannot work, and forms the group once
 * every rank is there. After that, the group has no further need of it. */
#pragma once

#include "daemon/join/gathering.h"
#include "daemon/join/joins.h"

/* May take `*notice`. */
void home_take_offer(struct joins *joins, uint32_t node, Pb__Notice **notice);

void home_take_headcount(struct joins *joins, uint32_t node, const Pb__Headcount *headcount);

void home_lose_node(struct joins *joins, uint32_t node, const char *why, int64_t until);
void home_free(struct joins *joins);

/* Has a node's lobby fail one of its joins. */
void refusal_send(struct peers *peers, uint32_t node, const struct group_name *name, uint64_t ticket,
                  Pb__Status status, const char *why);
