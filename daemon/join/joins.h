/* The joins and shrinks in progress on this node. */
#pragma once

#include "daemon/group/group.h"

struct joins {
    struct runtime *runtime;
    struct groups *groups;
    struct local_join *local_joins; /* joins in which this node's ranks wait, by user and name */
    struct join_table *join_tables; /* joins whose coordinator this node is, likewise */
    uint64_t last_ticket;
    bool leaving; /* the daemon is about to restart, and withdraws its ranks' joins */
};
