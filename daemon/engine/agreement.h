/* The exchange by which a group's nodes compare a call's signatures. Its schedule is the same for every
 * call, so nodes that disagree still meet. A small call's data rides along, and then it is the whole call. */
#pragma once

#include "daemon/engine/executor.h"
#include "daemon/engine/members.h"

struct ballot {
    struct verdict verdict;
    uint64_t bytes; /* of the payload */
    alignas(32) uint8_t payload[];
};

struct agreement {
    struct contents contents;
    const struct members *members;
    size_t payload_bytes_max;

    struct schedule schedule;
    void *memory;
    size_t memory_bytes;
    /* A peer cannot finish a call that this node has not begun, so it is at most one ahead. */
    struct run runs[2];
};

/* agreement_close accepts zeros. */
int agreement_open(struct agreement *agreement, struct wire *wire, const struct members *members,
                   const Pb__Tuning *tuning);
void agreement_close(struct agreement *agreement);

/* The run for a call, opened if need be. */
struct run *agreement_run(struct agreement *agreement, uint64_t call);

/* This node's ballot, to be filled before the run progresses. When that is done, it is the group's. */
struct ballot *agreement_ballot(struct agreement *agreement, uint64_t call);

static inline bool agreement_carries(const struct agreement *agreement, const struct local_call *call)
{
    return local_partial_bytes(call) <= agreement->payload_bytes_max;
}
