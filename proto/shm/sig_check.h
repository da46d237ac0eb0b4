/* Whether ranks agree on a call and, if not, who is the odd one out. */
#pragma once

#include "proto/shm/signature.h"

/* The lowest of `votes` ranks that gave one signature. */
struct sig_sample {
    struct signature signature;
    uint32_t rank, pid, node, votes;
};

/* Starts as zeros. Signature checks merge, so members' signatures are folded on a node and then among nodes.
 * With three or more different signatures it keeps two, and the majority may be misjudged. */
struct sig_check {
    struct sig_sample common, odd;
};

void sig_check_add(struct sig_check *sig_check, const struct sig_sample *sig_sample);
void sig_check_merge(struct sig_check *sig_check, const struct sig_check *other);

static inline bool sig_check_agreed(const struct sig_check *sig_check)
{
    return sig_check->odd.votes == 0 && sig_check->common.signature.fault == FAULT_NONE;
}

/* For FAULT_PAIR, what to say of the odd sample: "sends 4 int32 to RECEIVER, which expects 8". */
void pair_complain(const struct sig_check *sig_check, const char *receiver, char *text, size_t size);

/* What to say of a rank that gave `odd`: "passed 1000 float32, where rank 0 passed 1024". `common` may
 * be NULL if `odd` has a fault. */
void signature_complain(const struct signature *odd, const struct sig_sample *common, uint32_t group_size,
                        char *text, size_t size);
