/* The tuning that a group gets. It is colld.conf's, with each figure that is "auto" taken from the group's
 * RDMA lanes if all of its nodes have one. It depends on which ports the daemons opened at their start, but
 * not on whether RDMA works at the moment. */
#pragma once

#include "daemon/runtime/runtime.h"

/* Returns the tuning for these nodes. It borrows the rules from `config`. */
Pb__Tuning tuning_for_nodes(const struct config *config, Pb__GroupNode *const *nodes, size_t count);

/* Returns the tuning for nodes that are all like this one. It borrows the rules likewise. */
Pb__Tuning tuning_for_own_kind(const struct runtime *runtime);
