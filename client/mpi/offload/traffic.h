/* Keeps MPI's own traffic moving while a rank waits in colld.
 *
 * MPI moves a message only while both its ranks are inside MPI. So a waiting rank polls MPI: all the time if
 * it has a request or a window that another rank could be waiting on, and otherwise once a millisecond. The
 * counts here decide only between those two, so one that is off costs time and nothing else. */
#pragma once

#include <mpi.h>

/* The callback for colld_set_idle. */
void traffic_poll(void *context);

/* Says that so many requests have been made or, if negative, completed. */
void traffic_count_requests(int change);

/* How many of the handles are not MPI_REQUEST_NULL, or 0 if no request has been counted. Accepts NULL. */
int traffic_count_active(int count, const MPI_Request *requests);
