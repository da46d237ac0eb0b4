/* A node's side of a shrink, which is a join under the failed group's name and generation.
 *
 * The failed group's nodes keep the new Formation, its successor, even if they have no ranks in it. A
 * later survivor query then finds it. A survivor that missed it because the coordinator died receives it
 * then. A survivor that comes too late is refused, and so does not form a second group alone. */
#pragma once

#include "daemon/join/joins.h"

/* Fails the member's group, and enters the member in the join of its survivors. The client gets its reply
 * now or later. */
void shrink_enter(struct joins *joins, struct member *member, uint32_t request_id, const Pb__Shrink *shrink);

/* Sends the coordinator this node's count of survivors, and the successor if it is wanted and known. */
void shrink_answer_survivor_query(struct joins *joins, uint32_t node, const Pb__SurvivorQuery *query);

/* If the Formation comes from shrinking a group that is here, keeps a copy as that group's successor.
 * Ignores any other. */
void shrink_note_successor(const struct joins *joins, const Pb__Formation *formation);
