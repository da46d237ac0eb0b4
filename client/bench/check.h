/* Checks that a call gives the right result. */
#pragma once

#include "client/bench/trial.h"

/* Writes this rank's input, and fills the rest of the output with wrong values. Each `round` uses
 * different values, so that data from an earlier call cannot pass. */
void check_prepare(const struct trial *trial, const struct root_call *root_call, uint64_t round);

/* Returns how many elements of this rank's output differ from the expected result of `round`. */
int64_t check_count_wrong(const struct trial *trial, const struct root_call *root_call, uint64_t round);
