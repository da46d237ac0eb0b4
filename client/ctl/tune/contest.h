/* Finds whether any setting beats the cost model's choice for one call. Candidates are timed in up to
 * three rounds, and slow ones are dropped after each. The winner is then timed afresh against the model's
 * choice. Measurements are interleaved, since noise drifts over time. */
#pragma once

#include "client/ctl/tune/session.h"

struct finding {
    uint64_t size;
    const char *modelled; /* the algorithm that the model chooses */
    struct setting setting; /* the setting that beats it */
    double gain; /* how many times as fast that is; 0 if nothing beats it */
};

/* Compares the algorithms and their parameters at one size. `neighbour` is the winner at the previous
 * size, or all zeros. It wins a near tie, which keeps the number of rules small. */
struct finding contest(struct session *session, enum collective collective, uint64_t size,
                       const struct setting *neighbour);

/* Times two trials alternately. Returns the challenger's median speedup, or 0 unless that is over 10% and
 * consistent across the repeats. */
double compare_trials(struct session *session, const struct trial *baseline, const struct trial *challenger);
