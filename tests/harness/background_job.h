/* A job that makes checked calls for as long as its test disturbs the daemons. */
#pragma once

#include "tests/harness/job.h"

/* Runs every collective in every call mode, small and large, until background_job_stop. Rank 0 counts the
 * calls in the job's count. If `argument` is not NULL, the ranks also split and leave a group between
 * calls. */
rank_main background_job;

/* Waits until the job has made a few more calls. */
void background_job_await(struct job *job);
void background_job_stop(struct job *job);

/* For a rank: whether the test has said to stop. It is a collective. */
bool background_job_is_over(const struct rank *rank);
