/* Every algorithm's plan for a call, which is taken, and why. */
#pragma once

#include "control.pb-c.h"
#include "daemon/algorithms/choice.h"

#define CANDIDATES_MAX 16 /* of one collective */

/* It owns what an explanation points to. */
struct comparison {
    struct choice choice;
    Pb__Plan taken, plans[CANDIDATES_MAX];
    Pb__Plan *ranking[CANDIDATES_MAX]; /* fastest first */
    size_t count;
    char reason[512];
};

/* For two or more nodes. `wanted` must be able to run the call, or be NULL for the usual choice. */
void comparison_make(struct comparison *comparison, const Pb__Tuning *tuning, const struct demand *demand,
                     const struct algorithm *wanted);

/* What the first segment holds, or the agreement if the data is piggybacked in that. */
static inline uint64_t first_segment_bytes(const struct demand *demand, const struct choice *choice)
{
    return choice->algorithm->build ? MIN(demand->volume, choice->segment_bytes) : demand->total;
}
