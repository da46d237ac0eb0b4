/* What must become of each job under a fault. Each of these waits for it, and fails the test otherwise. */
#pragma once

#include "tests/chaos/faults.h"

/* Before the fault: tells the job's ranks how to take it. */
void verify_prepare(const struct fault *fault, struct workload *workload);
void verify_while_it_lasts(const struct fault *fault, struct workload *workload);
/* For a team that was marked after the lifting. */
void verify_once_lifted(const struct fault *fault, struct workload *workload);

/* Since its mark, every rank has made calls, and none has failed. */
void verify_unharmed(const struct workload *workload);
/* Tells the ranks to end, and waits until all are done. No more of them may fail. */
void verify_ending(struct workload *workload);
