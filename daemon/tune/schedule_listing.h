/* Lists the first steps of one node's schedule for a hypothetical call, for "collctl explain". */
#pragma once

#include "daemon/tune/comparison.h"

#define LISTED_STEPS_MAX 256
#define LISTED_SOURCES_MAX 512

/* The reply points into this structure, so it must outlive the reply. */
struct listing {
    Pb__StepInfo *steps[LISTED_STEPS_MAX];
    uint32_t count, left_out;

    struct listed_step {
        Pb__StepInfo info;
        Pb__SpanInfo span;
        uint32_t after[LISTED_STEPS_MAX];
    } rows[LISTED_STEPS_MAX];
    Pb__SpanInfo source_rows[LISTED_SOURCES_MAX], *sources[LISTED_SOURCES_MAX];
    uint32_t source_count;
};

/* Builds the schedule of the call's first segment, and lists up to LISTED_STEPS_MAX steps. `listing` must
 * be zeroed. Returns 0 or -ENOMEM. */
int listing_make(struct listing *listing, const Pb__CallQuery *call, const struct call_size *sizes,
                 const struct choice *choice);
