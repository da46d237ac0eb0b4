/* How losses are told, the same in a join as in a call. */
#pragma once

#include "daemon/transport/roll.h"
#include "peer.pb-c.h"
#include "proto/board/board.h"

void describe_death_in_join(const Pb__Joiner *joiner, const char *node, char cause[CAUSE_BYTES]);

/* Of its first `count`. A party goes by that one. */
Pb__Joiner *lowest_joiner(const Pb__Party *party, size_t count);

/* "rank 3 (pid 812 on node2) and 2 more there were lost with WHAT (node1 says: WHY)". `ranks` may be 0 if
 * not known. */
void describe_lost_party(const struct roll *roll, const Pb__Party *party, size_t ranks, const char *what,
                         const char *why, char cause[CAUSE_BYTES]);

#define CANNOT_SET_UP "the daemon on %s cannot set the group up: %s"
#define ITS_DAEMON "that node's daemon"
