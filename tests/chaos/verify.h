/* Checks the effect of a fault on each job. Each function waits for the expected state, and fails the test if
 * it does not come. */
#pragma once

#include "tests/chaos/faults.h"

/* Call this before the fault. It tells the job's ranks how to react. */
void verify_prepare(const struct fault *fault, struct workload *workload);
void verify_while_it_lasts(const struct fault *fault, struct workload *workload);
/* Call this after the fault is lifted and the workload has a new checkpoint. */
void verify_once_lifted(const struct fault *fault, struct workload *workload);

/* Checks that every rank has made calls since the last checkpoint, and that none has failed. */
void verify_unharmed(const struct workload *workload);
/* Tells the ranks to end, and waits until all are done. No more of them may fail. */
void verify_ending(struct workload *workload);
