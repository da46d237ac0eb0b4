/* The coordinator of a shrink does not know how many survivors to wait for. So it asks each of the broken
 * group's nodes, again and again, how many ranks it has left. A node that cannot be reached counts as having
 * none. */
#pragma once

#include "daemon/join/join_table.h"
#include "daemon/join/joins.h"

/* Called from the event loop when every survivor is admitted. It may free the survivor query. */
typedef void survivor_query_done(struct joins *joins, struct join_table *join_table);

/* NULL if out of memory. survivor_query_free accepts NULL. */
struct survivor_query *survivor_query_new(struct joins *joins, struct join_table *join_table,
                                          const Pb__Offer *offer, survivor_query_done *done);
void survivor_query_free(struct survivor_query *survivor_query);

/* Places have changed. */
void survivor_query_review(struct survivor_query *survivor_query);
void survivor_query_take(struct survivor_query *survivor_query, uint32_t node,
                         const Pb__SurvivorCount *survivor_count);
void survivor_query_lose_node(struct survivor_query *survivor_query, uint32_t node, int64_t until);

/* To each node that has ranks left, but none admitted. */
void survivor_query_tell_absent(const struct survivor_query *survivor_query, const Pb__Notice *notice);
