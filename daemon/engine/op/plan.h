/* How the call under way is cut up and exchanged. It is the same on every node. */
#pragma once

#include "daemon/algorithms/choice.h"
#include "daemon/engine/local/posts.h"

struct plan {
    struct choice choice; /* on one node it has no algorithm */
    bool piggybacks; /* in the agreement, as at most one fragment */
    uint64_t segments, segment_fragments;
    size_t padded;
    uint32_t root; /* a node */
};

/* Remembers each collective's last choice, since programs repeat themselves. Starts as zeros, but for
 * `tuning`. */
struct planner {
    const Pb__Tuning *tuning;
    bool contested; /* by the last agreement */
    struct decision {
        struct demand demand;
        struct choice choice;
    } last[COLLECTIVE_COUNT];
};

/* Also cuts the members' call. `vcoll_totals` is the whole group's, and only a v form needs one. */
struct plan plan_make(struct planner *planner, struct members *members,
                      const struct vcoll_totals *vcoll_totals);
