/* Compares the calls of an MPI job between its nodes. One node, the job's checker, receives what the others
 * have seen. Each message is a WatchMessage:
 *
 *   runs        node to checker  the latest runs of each communicator, and the digests of its complete blocks
 *   dispute     node to checker  two of the node's own ranks differ
 *   wanted      checker to node  two digests differ, so send that block's runs
 *   verdict     checker to node  one of that node's ranks is the odd one in a call
 *   is_stalled  node to checker  a rank has been in a call for stall_report
 *   stall       checker to node  the cause of that, for the log
 *
 * So the traffic grows only by a digest for every BLOCK_CALLS calls, however fast the job runs. Nothing is
 * acknowledged. If a checker is lost, the nodes choose another and send it what they still know. */
#pragma once

#include "daemon/watch/mpi_job.h"

/* A node writes to the checker at least this often, and it forgets a job after twice as long. */
#define REFRESH_INTERVAL (60 * SECOND)

/* Takes the parts of a message from `node` that are for a checker. */
void checker_take(struct mpi_job *job, uint32_t node, const Pb__WatchMessage *message);

/* Sends the verdicts that are due, and looks into a stall. Returns when to call it again, or NEVER. */
int64_t checker_report(struct mpi_job *job);

/* Has each of the job's nodes log the cause of a stall. */
void checker_send_stall(const struct mpi_job *job, const char *summary);

/* Sends two versions of a call, as a dispute or else as a verdict. */
void mismatch_send(const struct mpi_job *job, uint32_t node, bool is_verdict, struct sequence_key key,
                   uint32_t size, const struct run versions[2]);
