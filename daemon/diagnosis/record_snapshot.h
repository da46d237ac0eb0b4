/* Copies the records of an MPI job's processes on this node into snapshots, one for each communicator. */
#pragma once

#include "daemon/diagnosis/snapshot.h"
#include "daemon/watch/mpi_job.h"

/* Takes ownership of a snapshot, which is NULL if memory ran out. Returns false to stop. */
typedef bool snapshot_taker(void *context, struct snapshot *snapshot);

/* Passes `take` the snapshots, with up to `calls` recent calls of each rank. That of MPI_COMM_WORLD comes
 * first, and also has what concerns a whole process. */
void snapshots_of_mpi_job(const struct mpi_job *job, uint32_t calls, snapshot_taker *take, void *context);
