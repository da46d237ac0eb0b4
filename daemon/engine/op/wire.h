/* A group's way to its other nodes. */
#pragma once

#include "daemon/resource/account.h"
#include "daemon/transport/links/transfer.h"

struct group_peer {
    uint32_t node; /* in the node table */
    struct route route; /* from the first use on */
    bool has_ended; /* the group there, so it has had all that it needs */
};

struct wire {
    struct rails *rails;
    const Pb__Formation *formation;
    uint64_t generation;
    uint32_t self, size;
    struct group_peer *group_peers;

    struct account *account;
    struct traffic traffic;
    /* A route has failed. UCX then reports its lost puts as landed, which no other rail must pass on. */
    bool severed;
    bool out_of_memory;
    bool over_limit; /* it is the user's memory that has run out */
    void (*stir)(struct wire *wire); /* a piece is done; may be called from inside UCX */
    void (*meet)(struct wire *wire, uint32_t peer); /* a route has been opened */
};

/* Opens it if need be. NULL if out of memory. */
static inline const struct route *wire_route(struct wire *wire, uint32_t peer)
{
    struct group_peer *group_peer = &wire->group_peers[peer];
    if (group_peer->route.count)
        return &group_peer->route;

    const Pb__GroupNode *group_node = wire->formation->group_nodes[peer];
    wire->meet(wire, peer);
    if (route_open(&group_peer->route, wire->rails, group_peer->node, group_node->incarnation,
                   group_node->worker) == 0)
        return &group_peer->route;
    wire->out_of_memory = true;
    return NULL;
}
