/* What one daemon holds for a group in a cluster of any size: a real Formation, shared segment and runner,
 * with no network and no ranks. A failure fails the test. */
#pragma once

#include "daemon/engine/op/runner.h"
#include "tests/simulation/simulator.h"

struct layout {
    uint32_t nodes, members;
};

/* The cost of forming a group. Each field is the maximum over all daemons. */
struct join_cost {
    size_t offer_bytes, coordinator_memory; /* the coordinator gets an offer from each node */
    size_t formation_bytes;
    uint32_t hops, copies; /* of the Formation: from the first node to the last, and passed on by one node */
    uint32_t neighbours; /* that get heartbeats */
    size_t memory;
};

struct replica {
    struct join_cost join_cost;
    struct config *config;
    struct accounts accounts;
    Pb__Formation *formation;
    struct group_shm shm;
    struct regions *regions;
    struct staging_buffer_pool pool;
    struct runner *runner;
};

void replica_open(struct replica *replica, struct layout layout);
void replica_close(struct replica *replica);

/* The cost of one call, including its agreement. Each field is the maximum over all daemons. */
struct call_cost {
    const char *algorithm;
    uint64_t segments;
    double rounds; /* to the end of the first segment */
    double messages, bytes;
    uint32_t peers;
    size_t memory; /* beyond the group's own */
};

/* Plans the call as the daemon does, and walks every node's schedule for it. `count` is of float32 in a
 * block. Once for a replica. */
struct call_cost replica_call(struct replica *replica, enum collective collective, uint64_t count);
