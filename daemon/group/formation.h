/* From a Formation to a running group.
 *
 * Each node that hears of the group sets it up, passes the Formation down a tree of neighbours, and tells its
 * other neighbours that data may come. Members are let in when every neighbour has said so. The tree may be
 * cut, so a node whose group breaks passes the Formation to every neighbour that may not have it. */
#pragma once

#include "daemon/group/group.h"

/* `*notice` is `formed` or `passed`, and may be taken. */
void formation_take(struct daemon *daemon, uint32_t from, Pb__Notice **notice);
void formation_take_ready(struct daemon *daemon, uint32_t from, const Pb__Ready *ready);

/* The engine has the group. */
void formation_announce(struct group *group);

/* Unless the neighbour is known to have it. */
void formation_pass(const struct group *group, struct neighbour *neighbour);
