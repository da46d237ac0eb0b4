/* Finds out how many survivors the coordinator of a shrink must wait for.
 *
 * The coordinator learns the failed group's nodes by sending OldNodesWanted to a node that made an offer.
 * It then polls each with SurvivorQuery, and each answers with a SurvivorCount. An unreachable node counts
 * as having no survivors. Once all survivors are admitted, a last round checks that no other coordinator
 * has formed the group. */
#pragma once

#include "daemon/join/join_table.h"
#include "daemon/join/joins.h"

/* Called from the event loop when every survivor is admitted. It may free the survivor query. */
typedef void survivor_query_done(struct joins *joins, struct join_table *join_table);

/* Creates a query of the offer's `old_nodes`, which survivor_query_review starts. Borrows `table`.
 * Returns NULL if out of memory. */
struct survivor_query *survivor_query_new(struct joins *joins, struct join_table *table,
                                          const Pb__Offer *offer, survivor_query_done *done);

/* Stops the query and frees it. Accepts NULL. */
void survivor_query_free(struct survivor_query *query);

/* Schedules a check for completion. Call it when the admitted ranks have changed. */
void survivor_query_review(struct survivor_query *query);

/* Records a node's answer. If the node knows of a successor, asks for that. */
void survivor_query_take(struct survivor_query *query, uint32_t node, const Pb__SurvivorCount *count);

/* Records that a node could not be reached, unless it was last asked after `until`. An `until` of NEVER
 * means that an established link failed, and the node gets one more connection attempt. */
void survivor_query_lose_node(struct survivor_query *query, uint32_t node, int64_t until);

/* Asks the node again, since it may have missed the question. */
void survivor_query_find_node(struct survivor_query *query, uint32_t node);

/* Sends `notice` to each node that has surviving ranks but none admitted. */
void survivor_query_notify_absent(const struct survivor_query *query, const Pb__Notice *notice);
