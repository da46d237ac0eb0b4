/* Sets up what a group needs on this node: its charges, neighbours, shared segment and runner. */
#pragma once

#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/group/group.h"

/* Lists this node's peers in the agreement's k-nomial exchange. Returns their number. */
uint32_t group_agreement_peers(const struct group *group, uint32_t group_nodes[NEIGHBOURS_MAX]);

/* Charges the group and its shared segment to the user. Returns NULL, or an error message in `text`. */
const char *group_charge(struct group *group, char text[LIMIT_TEXT_BYTES]);

/* Creates the neighbours, the shared segment and the runner. Reuses the segment in `shm_fd` if there is
 * one. Returns NULL, or an error message that may be in `text`. */
const char *group_prepare(struct group *group, bool lending, char text[CAUSE_BYTES]);
