/* A group's routes to its other nodes, and the state that its transfers share. */
#pragma once

#include "daemon/resource/account.h"
#include "daemon/transport/links/transfer.h"

struct group_peer {
    uint32_t node; /* in the node table */
    struct route route; /* opened on first use */
    bool has_ended; /* the group has ended on that node, so it needs nothing more from this one */
};

struct group_net {
    struct rails *rails;
    const Pb__Formation *formation;
    uint64_t generation;
    uint32_t self, size;
    struct group_peer *peers;

    struct account *account;
    struct traffic traffic;
    /* A route has failed. UCX then reports lost puts as complete, so the runner must stop before it passes
     * that on over another rail. */
    bool route_failed;
    bool out_of_memory;
    bool over_limit; /* the shortage is the user's memory limit */
    void (*on_progress)(struct group_net *net); /* a transfer has progressed; may run in a UCX callback */
    void (*on_route_open)(struct group_net *net, uint32_t peer); /* a route is being opened */
};

/* Returns the route to a peer, opening it if necessary. If out of memory, sets that flag and returns NULL. */
static inline const struct route *net_route(struct group_net *net, uint32_t peer)
{
    struct group_peer *remote = &net->peers[peer];
    if (remote->route.count)
        return &remote->route;

    const Pb__GroupNode *group_node = net->formation->group_nodes[peer];
    net->on_route_open(net, peer);
    if (route_open(&remote->route, net->rails, remote->node, group_node->incarnation, group_node->worker) ==
        0)
        return &remote->route;
    net->out_of_memory = true;
    return NULL;
}
