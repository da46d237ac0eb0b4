/* Compares the predicted cost of every algorithm for a call, and explains which is chosen. */
#pragma once

#include "control.pb-c.h"
#include "daemon/algorithms/choice.h"

#define CANDIDATES_MAX 16 /* the most algorithms of one collective */

/* The reply points into this structure, so it must outlive the reply. */
struct comparison {
    struct choice choice;
    Pb__Plan taken, plans[CANDIDATES_MAX];
    Pb__Plan *ranking[CANDIDATES_MAX]; /* fastest first */
    size_t count;
    char reason[512];
};

/* Fills `comparison` for a call on two or more nodes. `wanted` forces an algorithm, which must be able to
 * run the call. If it is NULL, the rules and the cost model choose. */
void comparison_make(struct comparison *comparison, const Pb__Tuning *tuning, const struct call_size *sizes,
                     const struct algorithm *wanted);

/* Returns the size of the first segment, or of all the data if it is piggybacked on the agreement. */
static inline uint64_t first_segment_bytes(const struct call_size *sizes, const struct choice *choice)
{
    return choice->algorithm->build ? MIN(sizes->volume, choice->segment_bytes) : sizes->total;
}
