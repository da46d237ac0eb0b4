/* The communicators in the process's record, and the collectives that MPI runs on them.
 *
 * A communicator's id must be the same on all its ranks, and watch mode sends no messages. So the id is a
 * hash of what those ranks all know: the parent's id, the number of the call that made it, and its first
 * rank. None of these functions communicates, and none calls MPI with a handle that it has not accepted. */
#pragma once

#include <mpi.h>

#include "proto/shm/mpi_record.h"

/* Adds MPI_COMM_WORLD. In offload mode, every communicator's name ends with RECORD_NAME_SUFFIX. */
void comms_start(const char *job_name, bool watches, bool is_serial);

/* Returns the communicator's entry, or NULL if it has none. Accepts any handle. */
struct recorded_comm *comms_find(MPI_Comm comm);

/* Appends a call, and returns its time. */
int64_t comm_add_call(struct recorded_comm *comm, const struct signature *signature, uint64_t bytes);

/* Returns what identifies the last call on `parent` as the origin of a communicator, or 0 if `parent` is
 * NULL. */
uint64_t comm_origin(const struct recorded_comm *parent);

/* Adds a new communicator. Does nothing for MPI_COMM_NULL, for an origin of 0, for a communicator of one rank
 * or with ranks of another job, or if the record is full. */
void comms_add(MPI_Comm made, uint64_t origin);

/* The same for a duplicate of `parent`, which need not be usable yet. */
void comms_add_copy(MPI_Comm made, const struct recorded_comm *parent, uint64_t origin);

/* Call these before and after a constructor whose ranks have no parent in common, with MPI_COMM_NULL if it
 * has failed. The second takes the result of the first, and adds the communicator. Its origin is a hash of
 * its ranks, of `tag`, and of how many such communicators came before. */
uint64_t comms_begin_parentless(void);
void comms_end_parentless(uint64_t ticket, MPI_Comm made, uint64_t tag);

/* Call these before and after MPI frees a communicator, whose attribute callbacks may still use it. The
 * second removes the entry if `is_freed`. Both accept NULL. */
void comms_begin_free(struct recorded_comm *comm);
void comms_end_free(struct recorded_comm *comm, bool is_freed);

/* Gives the communicator the name that MPI_Comm_set_name has given it. */
void comms_set_label(MPI_Comm comm, const char *label);

/* Names the communicator after its colld group, whose name is the job's followed by `suffix`. */
void comms_set_suffix(MPI_Comm comm, const char *suffix);

/* Returns this rank's part of a sum over all ranks. The sum is 0 if they have made the same calls. */
uint64_t comms_checksum(void);

/* Returns false if this rank has left out a communicator. The sum then says nothing. */
bool comms_are_complete(void);
