/* Prints the jobs in an inquiry's findings. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "proto/control.pb-c.h"

/* Returns a new JSON array of the jobs. If `with_causes`, each also has its chain and its culprits. */
json_t *jobs_encode(const Pb__Findings *findings, bool with_causes);

/* Prints the table of "collctl jobs". */
void jobs_print_table(const Pb__Findings *findings);

/* Prints a stuck job's root cause, the chain of waits, and where its culprits last made a call. */
void job_print_overview(const Pb__Job *job);

/* Prints only the last of those. */
void job_print_sites(const Pb__Job *job);

/* Prints `group "NAME" of USER`, or the same for another `kind` of thing, and then its Slurm job if it has
 * one. `subject` must have the fields name, uid and slurm_job. */
void print_subject(const char *kind, const ProtobufCMessage *subject);
