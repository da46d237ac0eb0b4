/* Drives MPI's progress while a rank waits in colld.
 *
 * MPI moves a message only while both its ranks are inside MPI, so a waiting rank polls MPI. It polls
 * continuously if it has a request or a window that another rank could be waiting on, and otherwise once a
 * millisecond. The counts are in the record, where they also keep "collctl why" from calling a slow transfer
 * a deadlock. */
#pragma once

#include <mpi.h>

/* The callback for colld_set_idle. */
void traffic_poll(void *context);

/* Adds `change` to the count of open requests: positive for new ones, negative for completed ones. */
void traffic_count_requests(int change);

/* Call this for a persistent or a buffered send, whose end does not show in any handle. */
void traffic_note_untracked(void);

/* How many of the handles are not MPI_REQUEST_NULL, or 0 if no request has been counted. Accepts NULL. */
int traffic_count_active(int count, const MPI_Request *requests);
