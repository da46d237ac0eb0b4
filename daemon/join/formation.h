/* Turns a Formation into a running group.
 *
 * Each node that receives the Formation sets the group up, forwards it to its children in a k-nomial tree,
 * and sends Ready to its other neighbours. The members' joins are answered once every neighbour is ready.
 * A lost node can cut the tree, so a node whose group fails sends the Formation to every neighbour that
 * may lack it. */
#pragma once

#include "daemon/join/joins.h"

/* Handles a Formed or Passed notice, and sets the group up if it is new here. May take `*notice`. */
void formation_take(struct joins *joins, uint32_t from, Pb__Notice **notice);

/* Marks a neighbour as ready. Ignores the message if the group is not here yet. */
void formation_take_ready(struct joins *joins, uint32_t from, const Pb__Ready *ready);

/* Forwards the Formation and tells the neighbours that this node is ready. Call it once the data thread
 * has added the group. */
void formation_announce(struct group *group);
