/* A group's routes to its other nodes, and the state that its transfers share. */
#pragma once

#include <errno.h>

#include "daemon/resource/account.h"
#include "daemon/transport/links/transfer.h"

struct group_peer {
    uint32_t node; /* in the node table */
    struct route route; /* opened on first use */
};

/* Why a runner cannot go on, and its group must fail. */
enum halt {
    HALT_NONE,
    HALT_MEMORY,
    HALT_LIMIT, /* the user's, on memory */
    HALT_NOT_LOGGED, /* another node needs something that is not in the redo log */
};

struct group_net {
    struct rails *rails;
    const Pb__Formation *formation;
    uint64_t generation;
    uint32_t epoch; /* see daemon/group/resume.h */
    uint32_t self, size;
    struct group_peer *peers;

    struct account *account;
    struct traffic traffic;
    /* A link has lost data, and the group must resume. UCX reports lost puts as complete, so the runner stops
     * before it passes that on over another rail. */
    bool route_failed;
    enum halt halt;
    void (*on_progress)(struct group_net *net); /* a transfer has progressed; may run in a UCX callback */
    void (*on_route_open)(struct group_net *net, uint32_t peer); /* a route is being opened */
};

/* Returns the route to a peer, and opens it if need be. Without memory, halts the runner and returns NULL. */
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
    net->halt = HALT_MEMORY;
    return NULL;
}

/* Halts the runner if `r` is -ENOMEM or -EDQUOT. Returns true if `r` is 0. */
static inline bool net_check(struct group_net *net, int r)
{
    if (r < 0)
        net->halt = r == -EDQUOT ? HALT_LIMIT : HALT_MEMORY;
    return r == 0;
}
