/* One group's way to one worker of one daemon, over as many rails as both have. */
#pragma once

#include "daemon/transport/links/rails.h"

/* Zeros until it is opened. */
struct route {
    uint32_t count;
    struct link *links[RAILS_MAX];
    uint64_t first_claims[RAILS_MAX], last_claims[RAILS_MAX];
    bool has_failed[RAILS_MAX];
};

/* Dials the links that are not up. Returns 0 or -ENOMEM. */
int route_open(struct route *route, struct rails *rails, uint32_t node, uint64_t incarnation,
               const Pb__Worker *worker);
void route_close(struct route *route);

static inline bool route_may_use(const struct route *route, uint32_t rail)
{
    return route->links[rail]->lease.granted >= route->first_claims[rail];
}

/* Has the next heartbeat cover its links. */
void route_listen(const struct route *route);

/* Whether the route can do without a link that is failing: if it has never used it, and another may work. */
bool route_survives(struct route *route, const struct link *failing);

/* After the last send: says whether the route may be closed, and is to be asked until it does. With several
 * rails only the sender knows which it has used, so it stays until they have delivered or failed. */
bool route_drain(struct route *route);
