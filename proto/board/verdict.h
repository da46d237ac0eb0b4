/* Whether ranks agree on a call and, if not, who is the odd one out. */
#pragma once

#include "proto/board/signature.h"

/* The lowest of `votes` ranks that gave one signature. */
struct witness {
    struct signature signature;
    uint32_t rank, pid, node, votes;
};

/* Starts as zeros. Verdicts merge, so members' signatures are folded on a node and then among nodes.
 * With three or more different signatures it keeps two, and the majority may be misjudged. */
struct verdict {
    struct witness common, odd;
};

void verdict_add(struct verdict *verdict, const struct witness *witness);
void verdict_merge(struct verdict *verdict, const struct verdict *other);

static inline bool verdict_agreed(const struct verdict *verdict)
{
    return verdict->odd.votes == 0 && verdict->common.signature.fault == FAULT_NONE;
}

/* For FAULT_PAIR, what to say of the odd witness: "sends 4 int32 to RECEIVER, which expects 8". */
void pair_complain(const struct verdict *verdict, const char *receiver, char *text, size_t size);

/* What to say of a rank that gave `odd`: "passed 1000 float32, where rank 0 passed 1024". `common` may
 * be NULL if `odd` has a fault. */
void signature_complain(const struct signature *odd, const struct witness *common, uint32_t group_size,
                        char *text, size_t size);
