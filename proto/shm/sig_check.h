/* Checks that all ranks passed the same signature, and finds the rank that differs. */
#pragma once

#include "proto/shm/signature.h"

/* A signature, the number of ranks that passed it (`votes`), and the lowest of those ranks. */
struct sig_sample {
    struct signature signature;
    uint32_t rank, pid, node, votes;
};

/* Starts zeroed. Signatures are added on each node, and the nodes' checks are then merged. Only two
 * different signatures are kept, so with three or more the majority may be misjudged. */
struct sig_check {
    struct sig_sample common, odd;
};

/* Counts a sample. One with no votes is ignored. */
void sig_check_add(struct sig_check *check, const struct sig_sample *sample);

/* Adds both samples of `other`. */
void sig_check_merge(struct sig_check *check, const struct sig_check *other);

/* Returns true if all signatures are equal and have no fault. */
static inline bool sig_check_agreed(const struct sig_check *check)
{
    return check->odd.votes == 0 && check->common.signature.fault == FAULT_NONE;
}

/* Writes the message for FAULT_PAIR, to follow the odd rank's name: "sends 4 int32 to RECEIVER, which
 * expects 8". */
void pair_describe_mismatch(const struct sig_check *check, const char *receiver, char *text, size_t size);

/* Writes the message to follow the name of a rank that passed `odd`: "passed 1000 float32, where rank 0
 * passed 1024". `common` may be NULL if `odd` has a fault. */
void signature_describe_mismatch(const struct signature *odd, const struct sig_sample *common,
                                 uint32_t group_size, char *text, size_t size);
