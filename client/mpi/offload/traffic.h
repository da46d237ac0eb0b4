/* Drives MPI's progress while a rank waits in colld.
 *
 * MPI moves a message only while both its ranks are inside MPI, so a waiting rank polls MPI. It polls
 * continuously if it has a request or a window that another rank could be waiting on, and otherwise once a
 * millisecond. The counts here only choose between those rates, so a wrong count costs only time. */
#pragma once

#include <mpi.h>

/* The callback for colld_set_idle. */
void traffic_poll(void *context);

/* Adds `change` to the count of open requests: positive for new ones, negative for completed ones. */
void traffic_count_requests(int change);

/* How many of the handles are not MPI_REQUEST_NULL, or 0 if no request has been counted. Accepts NULL. */
int traffic_count_active(int count, const MPI_Request *requests);
