/* The start of one node's schedule for an imagined call, as messages. */
#pragma once

#include "daemon/tune/comparison.h"

#define LISTED_STEPS_MAX 256
#define LISTED_SOURCES_MAX 512

/* It owns what an explanation points to. */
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

/* Of the first segment. `listing` starts as zeros. Returns 0 or -ENOMEM. */
int listing_make(struct listing *listing, const Pb__CallQuery *call, const struct demand *demand,
                 const struct choice *choice);
