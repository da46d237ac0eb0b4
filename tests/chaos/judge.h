/* What must become of each job under a fault. Each of these waits for it, and fails the test otherwise. */
#pragma once

#include "tests/chaos/faults.h"

/* Before the fault: tells the job's ranks how to take it. */
void judge_prepare(const struct fault *fault, struct team *team);
void judge_while_it_lasts(const struct fault *fault, struct team *team);
/* For a team that was marked after the lifting. */
void judge_once_lifted(const struct fault *fault, struct team *team);

/* Since its mark, every rank has made calls, and none has failed. */
void judge_unharmed(const struct team *team);
/* Tells the ranks to end, and waits until all are done. No more of them may fail. */
void judge_ending(struct team *team);
