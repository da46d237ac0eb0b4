/* Finds the jobs in an inquiry's findings, and the root cause in each that is stuck. */
#pragma once

#include "daemon/analysis/wait_graph.h"

/* Fills findings->message.jobs, and gives each group its job and each rank its number there. The groups must
 * have their states. Returns 0 or -ENOMEM. */
int analyze_jobs(struct findings *findings, const struct wait_graph *graph);

/* Frees one of those jobs. */
void job_free(Pb__Job *job);
