/* What a group needs on this node before it can run: its charges, neighbours, shared segment and runner. */
#pragma once

#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/group/group.h"

/* The nodes that this one meets in the agreement. Returns their number. */
uint32_t group_agreement_peers(const struct group *group, uint32_t group_nodes[NEIGHBOURS_MAX]);

/* These return NULL, or what is wrong. A group that has a shared segment's descriptor already keeps that
 * shared segment. */
const char *group_charge(struct group *group, char text[LIMIT_TEXT_BYTES]);
const char *group_prepare(struct group *group, bool lending, char text[CAUSE_BYTES]);
