/* A group's way to its other nodes. */
#pragma once

#include "daemon/resource/account.h"
#include "daemon/transport/links/transfer.h"

struct station {
    uint32_t node; /* in the roll */
    struct route route; /* from the first use on */
    bool has_ended; /* the group there, so it has had all that it needs */
};

struct wire {
    struct rails *rails;
    const Pb__Formation *formation;
    uint64_t generation;
    uint32_t self, size;
    struct station *stations;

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
    struct station *station = &wire->stations[peer];
    if (station->route.count)
        return &station->route;

    const Pb__Party *party = wire->formation->parties[peer];
    wire->meet(wire, peer);
    if (route_open(&station->route, wire->rails, station->node, party->incarnation, party->worker) == 0)
        return &station->route;
    wire->out_of_memory = true;
    return NULL;
}
