/* Ranks that check results, for tests on any kind of host. */
#pragma once

#include "tests/harness/job.h"

/* Runs allreduces and bcasts from 0 bytes to `*(size_t *)argument`, around every size at which the path
 * changes. Ranks use both equal and different buffer kinds and blocking modes. */
rank_main check_sizes;

/* Checks `*(int *)argument` random calls of any collective, type, op, size and style against the reference.
 * $ROUNDS overrides that number. $SEED overrides the seed, which is otherwise the job's number. */
rank_main check_random_calls;

struct loss_case {
    size_t count;
    bool shared, blocking;
    int victim; /* the rank that must be named */
    bool with_its_daemon;
};

/* Checks that a failed call gave the right status and named the victim. */
void check_loss(const struct rank *rank, const struct loss_case *loss_case, colld_status status);

/* Runs allreduces until one fails, and adds 1 to the job's count after the first. The error must name the
 * victim, and nothing may write to the buffer afterwards. `argument` is a struct loss_case. */
rank_main check_until_loss;
