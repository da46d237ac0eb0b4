/* A node's part in a shrink, which is a join under the broken group's name and generation.
 *
 * The old group's nodes keep the new Formation, whether they have ranks in it or not. So a survivor query
 * that comes later finds it: a survivor that missed it, because the coordinator died, gets it then, and one
 * that is too late is refused rather than left to think itself the only survivor. */
#pragma once

#include "daemon/join/joins.h"

/* The client gets its reply later. */
void shrink_enter(struct joins *joins, const struct member *member, uint32_t request_id,
                  const Pb__Shrink *shrink);

void shrink_answer_survivor_query(struct joins *joins, uint32_t node,
                                  const Pb__SurvivorQuery *survivor_query);

/* Accepts any Formation. */
void shrink_note_successor(const struct joins *joins, const Pb__Formation *formation);
