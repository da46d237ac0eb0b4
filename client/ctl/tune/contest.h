/* Finds whether anything beats the model's choice for one call. Rivals take turns, since noise drifts. */
#pragma once

#include "client/ctl/tune/session.h"

struct finding {
    uint64_t size;
    const char *modelled; /* the algorithm that the model chooses */
    struct setting setting; /* that beats it */
    double gain; /* how many times as fast that is; 0 if nothing beats it */
};

/* `neighbour` won at the size before, or is all zeros. It wins a near tie, which keeps rules few. */
struct finding contest(struct session *session, enum collective collective, uint64_t size,
                       const struct setting *neighbour);

/* How many times as fast the challenger is, or 0 unless that is both worth having and beyond noise. */
double duel(struct session *session, const struct trial *holder, const struct trial *challenger);
