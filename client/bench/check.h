/* Whether a call gives the right result. */
#pragma once

#include "client/bench/trial.h"

/* Writes this rank's input, and makes every other byte of the output wrong. Each `round` has other values, so
 * that an earlier call's data cannot pass. */
void check_prepare(const struct trial *trial, const struct turn *turn, uint64_t round);

/* The number of elements of this rank's output that are not the result of `round`. */
int64_t check_count_wrong(const struct trial *trial, const struct turn *turn, uint64_t round);
