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
    double mean, p50, p99; /* nanoseconds a call beyond the trial's work, on the rank where each is highest */
    int64_t wrong; /* elements, over all ranks and checks */
};

struct measurement measure(struct trial *trial, const struct effort *effort);
