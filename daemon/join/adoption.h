/* Adopts a Formation that names an earlier daemon of this node, which ended before it had set the group up.
 * The ranks repeat their joins to this daemon, and the neighbours repeat the Formation. */
#pragma once

#include "daemon/join/joins.h"

enum adoption {
    ADOPTION_NEEDLESS, /* the Formation is for this daemon, or it cannot be adopted */
    ADOPTION_DEFERRED, /* ignore it; it will come again, or the join will form another */
    ADOPTION_DONE,
};

/* Replaces this node's incarnation, worker and tickets in the Formation, once every rank that is still alive
 * waits here. `neighbour` is the sender, or NODE_UNKNOWN for the coordinator. */
enum adoption formation_adopt(struct joins *joins, Pb__Formation *formation, uint32_t neighbour);
