/* From a Formation to a running group.
 *
 * Each node that hears of the group sets it up, passes the Formation down a tree of neighbours, and tells its
 * other neighbours that data may come. Members are let in when every neighbour has said so. The tree may be
 * cut, so a node whose group breaks passes the Formation to every neighbour that may not have it. */
#pragma once

#include "daemon/join/joins.h"

/* `*notice` is `formed` or `passed`, and may be taken. */
void formation_take(struct joins *joins, uint32_t from, Pb__Notice **notice);
void formation_take_ready(struct joins *joins, uint32_t from, const Pb__Ready *ready);

/* The engine has the group. */
void formation_announce(struct group *group);
