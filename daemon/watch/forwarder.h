/* Chooses a job's checker, and sends it what this node has read. checker.h has the messages. */
#pragma once

#include "daemon/watch/mpi_job.h"

/* Chooses the checker if there is none, or if that is due. A new one is sent all that is still known. */
void forwarder_choose(struct mpi_job *job);

/* Leaves the job without a checker. */
void forwarder_drop_checker(struct mpi_job *job);

/* Notes that a sequence of SCOPE_LOCAL has calls to forward. */
void forwarder_note_change(struct mpi_job *job, struct sequence *sequence);

/* Sends a bounded amount of what has changed. Unless `is_last`, does nothing if it has just done so. */
void forwarder_send_changes(struct mpi_job *job, bool is_last);

/* Tells the checker that two ranks of this node differ. */
void forwarder_send_dispute(struct mpi_job *job, const struct sequence *sequence,
                            const struct run versions[2]);

/* Sends the runs of the block that a checker wants. */
void forwarder_send_block(const struct mpi_job *job, uint32_t checker, const Pb__Run *wanted);
