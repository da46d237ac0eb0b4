/* Logs calls that have been stuck for longer than stall_report. The first node to notice sends a Question
 * to the group's nodes, which keeps them from asking too. It then sends each a Stall message to log. */
#pragma once

#include "daemon/diagnosis/inquiry.h"

struct stalls {
    struct inquiries *inquiries;
    struct event *timer;
    int64_t planned_for; /* the value of stall_report when the timer was last set */
};

/* Initializes `stalls`, without starting the scan. Returns 0 or -ENOMEM. */
int stalls_start(struct stalls *stalls, struct inquiries *inquiries);

/* Frees the timer. Accepts a zeroed structure. */
void stalls_stop(struct stalls *stalls);

/* Starts the periodic scan, or scans at once if stall_report has changed. */
void stalls_watch(struct stalls *stalls);

/* Stops the scan. Call it when the last group ends. */
void stalls_unwatch(struct stalls *stalls);

/* Records that some node is asking about this group, which delays this node's own question. */
void stalls_note_question(struct group *group);

/* Logs a Stall message, once per call. Ignores one from a node outside the group. */
void stalls_take_report(const struct status *status, uint32_t node, const Pb__Stall *stall);

/* Asks the nodes of an MPI job that this node checks, and has them log the root cause if the job is stuck. */
void stalls_ask_about_job(const struct stalls *stalls, const struct mpi_job *job);
