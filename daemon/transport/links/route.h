/* A route: the links that one group uses to reach one worker of a peer, one for each rail that both have. */
#pragma once

#include "daemon/transport/links/rails.h"

/* Initialize it to zeros. */
struct route {
    uint32_t count;
    struct link *links[RAILS_MAX];
    uint64_t first_probes[RAILS_MAX], last_probes[RAILS_MAX];
    bool has_failed[RAILS_MAX];
};

/* Takes and probes a link on each rail, and dials those that are not up. Returns 0 or -ENOMEM. After a
 * failure, the route may be opened again or closed. */
int route_open(struct route *route, struct rails *rails, uint32_t node, uint64_t incarnation,
               const Pb__Worker *worker);

/* Releases the links and zeroes the route. Does nothing to a zeroed route. */
void route_close(struct route *route);

/* Returns true if the peer has acknowledged the route's probe on this rail, so that data may be sent on
 * it. */
static inline bool route_may_use(const struct route *route, uint32_t rail)
{
    return route->links[rail]->probe.acked >= route->first_probes[rail];
}

/* Monitors the route's links during the next heartbeat. */
void route_listen(const struct route *route);

/* Records a link's failure. Returns true if the route can continue: either the link is not one of its own,
 * or the route could not use it yet and another link may still work. */
bool route_survives(struct route *route, const struct link *failing);

/* Call it repeatedly after the last send. Returns true once the route may be closed. With several rails,
 * only the sender knows which it used, so it must wait until each has delivered or failed. */
bool route_drain(struct route *route);
