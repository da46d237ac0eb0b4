/* Times and checks a trial, on all ranks together. */
#pragma once

#include "client/bench/trial.h"

#define ITERATIONS_MAX 10000000

struct effort {
    long warmups, iterations, checks;
    int64_t budget; /* nanoseconds; unless 0, there are as many iterations as fit in it */
};

struct measurement {
    long iterations;
    double mean, p50, p99; /* nanoseconds per call, less the trial's work; each is the maximum over ranks */
    int64_t wrong; /* elements, over all ranks and checks */
};

/* Warms up, times and checks a trial. Collective: every rank calls it with the same settings. */
struct measurement measure(struct trial *trial, const struct effort *effort);
