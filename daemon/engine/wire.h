/* A group's way to its other nodes, and the header on all that it sends them. */
#pragma once

#include "daemon/transport/links.h"

#define SEGMENT_AGREEMENT UINT32_MAX

struct header {
    uint64_t generation, call;
    uint32_t segment;
    uint32_t sender; /* among the group's nodes */
    uint32_t ordinal; /* see struct step */
    uint32_t total, offset; /* the message's length, and this packet's place in it */
    uint32_t unused;
};

struct station {
    uint32_t node; /* in the roll */
    uint64_t incarnation;
    struct address address;
    struct link *link; /* from the first send on */
};

struct wire {
    struct links *links;
    uint64_t generation;
    uint32_t self, size;
    struct station *stations;

    unsigned in_flight; /* parcels, which point into the group's memory */
    bool out_of_memory;
    void (*stir)(struct wire *wire); /* a parcel is done; may be called from inside UCX */
};
