/* The joins and shrinks in progress on this node. */
#pragma once

#include "daemon/group/group.h"

struct joins {
    struct runtime *runtime;
    struct groups *groups;
    struct lobby *lobbies; /* joins in which this node's ranks wait, by user and name */
    struct gathering *gatherings; /* joins whose home this node is, likewise */
    uint64_t last_ticket;
    bool leaving; /* the daemon is about to restart, and withdraws its ranks' joins */
};
