/* Takes the records of MPI processes, has them read at intervals, and reports their mismatches. */
#pragma once

#include "daemon/watch/mpi_job.h"

/* Creates the timer. Set `runtime` and `owner` first. Returns 0 or -ENOMEM. */
int watch_start(struct mpi_jobs *jobs);

/* Frees every job, without telling the owner. Accepts a structure that was never started. */
void watch_stop(struct mpi_jobs *jobs);

/* Maps a client's record, or refuses it. Borrows `fd`. */
void watch_add_record(struct mpi_jobs *jobs, struct client *client, const Pb__Request *request, int fd);

/* Ends the record of a client that is about to be freed, if it has one. */
void watch_lose_client(struct client *client);

/* Validates and handles a message from `node`, which may be this one. */
void watch_take_message(struct mpi_jobs *jobs, uint32_t node, const Pb__WatchMessage *message);

/* Has the jobs that `node` was checking choose again, since it may have lost their state. */
void watch_lose_node(struct mpi_jobs *jobs, uint32_t node);

/* Has every job choose its checker again, since some node has begun to answer. */
void watch_find_node(struct mpi_jobs *jobs);
