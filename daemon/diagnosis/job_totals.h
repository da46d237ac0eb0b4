/* What each job has done on this node, for "collctl summary". A job here is the groups whose names have one
 * stem and that ran in one Slurm job. Totals are kept for an hour after a job's end, and do not outlive the
 * daemon. */
#pragma once

#include "daemon/status/status.h"
#include "daemon/watch/mpi_job.h"

/* Zero-initialize it. */
struct job_totals {
    struct job_total *list; /* least recently changed first */
};

/* Call this for a new group. The first of a job replaces an earlier job of that name outside Slurm. */
void job_totals_begin(struct job_totals *totals, const struct group *group);

/* Adds a group that is about to be freed. */
void job_totals_add_group(struct job_totals *totals, const struct group *group);

/* Adds the records of a job whose processes have ended. */
void job_totals_add_records(struct job_totals *totals, const struct mpi_job *job);

/* Counts a mismatch that the job's records have shown. */
void job_totals_add_mismatch(struct job_totals *totals, const struct mpi_job *job, const char *text);

/* Frees all the totals. */
void job_totals_clear(struct job_totals *totals);

/* Answers a SUMMARY question from `node`. Jobs that are still running are included. */
void job_totals_send(struct job_totals *totals, const struct status *status, uint32_t node,
                     const Pb__Question *question);
