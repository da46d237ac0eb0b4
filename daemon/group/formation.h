/* From a Formation to a running group. Each node that hears of the group sets it up and then passes the
 * Formation to its neighbours, which both spreads it and tells them that data may come. Members are let in
 * when every neighbour has said so. */
#pragma once

#include "daemon/group/group.h"

/* `*notice` is `formed` or `ready`, and may be taken. */
void formation_take(struct daemon *daemon, uint32_t from, Pb__Notice **notice);

/* The engine has the group. */
void formation_announce(struct group *group);
