/* A route: the links that one group uses to reach one worker of a peer, one for each rail that both have.
 * While an RDMA link works, the TCP links only stand by. */
#pragma once

#include "daemon/transport/links/rails.h"

/* Initialize it to zeros. */
struct route {
    uint32_t count;
    bool is_striped; /* it has several links of one kind */
    struct link *links[RAILS_MAX]; /* those over TCP come first */
    uint64_t first_probes[RAILS_MAX];
    unsigned unreached_beats; /* in which it could use no link */
    struct rail_failures {
        unsigned count; /* each soon after the one before */
        uint32_t last; /* in seconds */
    } failures[RAILS_MAX]; /* by rail */
};

/* Takes and probes a link on each rail, and dials those that are not up. It avoids a rail that keeps failing,
 * for as long as another works. The route must be closed. Returns 0, or -ENOMEM and leaves it closed. */
int route_open(struct route *route, struct rails *rails, uint32_t node, uint64_t incarnation,
               const Pb__Worker *worker);

/* Releases the links. Does nothing to a route that is not open. */
void route_close(struct route *route);

/* Returns true if the peer has acknowledged the route's probe on one of its links, so that data may be sent
 * on it. */
static inline bool route_may_use(const struct route *route, uint32_t index)
{
    return route->links[index]->probe.acked >= route->first_probes[index];
}

/* Monitors the route's links during the next heartbeat. Returns false if it is open, and could use none of
 * them for peer_timeout. */
bool route_listen(struct route *route, const struct rails *rails);

/* Returns why one of the route's links has failed. */
const char *route_error(const struct route *route);

/* Call it when a link has failed. Returns true if the route may have sent data on it. */
bool route_note_failure(struct route *route, const struct link *failing);
