/* Algorithm selection. Every node must make the same choice, so it depends only on what the nodes have
 * agreed about the call, and on the tuning that the group was given when it formed. */
#pragma once

#include "daemon/algorithms/algorithms.h"
#include "proto/tuning.h"
#include "tuning.pb-c.h"

#define PIGGYBACK_BYTES_MAX (64 * KIB)
#define RULES_MAX 1024
#define RENDEZVOUS_NEVER UINT64_MAX

/* The properties of a call that selection depends on. It has no padding, so memcmp can compare two. */
struct call_size {
    uint32_t collective, nodes;
    uint64_t size; /* bytes in the largest buffer of any rank, which rules match */
    uint64_t volume; /* bytes in the largest BUFFER_DATA or BUFFER_RESULT of any node, over all segments */
    uint64_t total; /* bytes that the agreement would carry if the call were piggybacked */
    uint64_t largest; /* alltoall: the most bytes from one node to another */
};

/* Returns the sizes of a call with equal blocks and `members` ranks per node. `size` is as in struct
 * call_size. */
struct call_size call_size_uniform(enum collective collective, uint32_t nodes, uint32_t members,
                                   uint64_t size);

struct choice {
    const struct algorithm *algorithm;
    uint32_t radix, window, depth;
    uint64_t segment_bytes;
    uint64_t rendezvous_bytes; /* messages of this size or more use the rendezvous protocol */
    bool rendezvous_needs_rdma; /* they do so only on RDMA links */
    uint64_t padded_max; /* alltoall: the most that a block of one segment is padded to */
    double seconds; /* the predicted time of the daemons' work */
    const char *rule; /* the rule that named the algorithm, or NULL if the model chose it */
};

/* Returns true if a tuning is safe to pass to the functions below. It may come from another daemon. */
bool tuning_is_valid(const Pb__Tuning *tuning);

/* Returns the radix of the agreement, which is the same for all of a group's calls. */
uint32_t agreement_radix(const Pb__Tuning *tuning, uint32_t nodes);

/* Chooses the algorithm and its parameters, for two or more nodes. Rules fix what they name, and the cost
 * model picks the rest. A rule's `agreement` is ignored if the call cannot be piggybacked. */
struct choice choose(const Pb__Tuning *tuning, const struct call_size *sizes);

/* Returns the best parameters for one algorithm, within the rules' other settings. The result's
 * `algorithm` is NULL if it cannot run this call. */
struct choice choose_for_algorithm(const Pb__Tuning *tuning, const struct call_size *sizes,
                                   const struct algorithm *algorithm);

/* Merges the rules that match a call; for each setting, the earliest rule wins. The result is named after
 * the rule that set the algorithm, and borrows its strings from `tuning`. */
Pb__Rule rules_merge_matching(const Pb__Tuning *tuning, const struct call_size *sizes);
