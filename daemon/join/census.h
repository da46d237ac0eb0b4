/* The home of a shrink does not know how many survivors to wait for. So it asks each of the broken group's
 * nodes, again and again, how many ranks it has left. A node that cannot be reached counts as having none. */
#pragma once

#include "daemon/join/gathering.h"
#include "daemon/join/joins.h"

/* Called from the event loop when every survivor is seated. It may free the census. */
typedef void census_done(struct joins *joins, struct gathering *gathering);

/* NULL if out of memory. census_free accepts NULL. */
struct census *census_new(struct joins *joins, struct gathering *gathering, const Pb__Offer *offer,
                          census_done *done);
void census_free(struct census *census);

/* Seats have changed. */
void census_review(struct census *census);
void census_take(struct census *census, uint32_t node, const Pb__Headcount *headcount);
void census_lose_node(struct census *census, uint32_t node, int64_t until);

/* To each node that has ranks left, but none seated. */
void census_tell_absent(const struct census *census, const Pb__Notice *notice);
