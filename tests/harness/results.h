/* Ranks that check results, for tests on any kind of host. */
#pragma once

#include "tests/harness/job.h"

/* Allreduces and bcasts from 0 bytes to `*(size_t *)argument`, around every size at which the path changes,
 * with ranks alike and unlike in kind of buffer and in blocking. */
rank_main check_sizes;

/* `*(int *)argument` seeded calls of any collective, type, op, size and way, against the reference.
 * $ROUNDS overrides that number, and $SEED the seed, which is otherwise the job's number. */
rank_main check_random_calls;

struct loss_case {
    size_t count;
    bool shared, blocking;
    int victim; /* the rank that must be named */
    bool with_its_daemon;
};

/* That a failed call gave the right status and named the victim. */
void check_loss(const struct rank *rank, const struct loss_case *loss_case, colld_status status);

/* Allreduces, adding 1 to the job's count after the first, until a call fails. That must name the victim,
 * and nothing may write to the buffer afterwards. `argument` is an ordeal. */
rank_main check_until_loss;
