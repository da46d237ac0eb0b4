/* What a group needs on this node before it can run: its charges, neighbours, board and runner. */
#pragma once

#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/group/group.h"

/* The parties that this one meets in the agreement. Returns their number. */
uint32_t outfit_neighbours(const struct group *group, uint32_t parties[NEIGHBOURS_MAX]);

/* These return NULL, or what is wrong. A group that has a board's descriptor already keeps that board. */
const char *outfit_pay(struct group *group, char text[LIMIT_TEXT_BYTES]);
const char *outfit_equip(struct group *group, bool lending, char text[CAUSE_BYTES]);
