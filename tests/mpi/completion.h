/* Every function of the Wait and Test family, behind one signature. */
#pragma once

#include "behaviours.h"

#define REQUESTS_MAX 8

enum wait_method {
    WAIT,
    TEST,
    GET_STATUS,
    WAITANY,
    TESTANY,
    WAITALL,
    TESTALL,
    WAITSOME,
    TESTSOME,
    WAIT_METHODS
};

/* What one call completed. `count` is MPI_UNDEFINED if it found no active request. */
struct completed {
    int code, count, indices[REQUESTS_MAX];
    MPI_Status statuses[REQUESTS_MAX];
};

/* Calls the function once. Those that take one request take `requests[chosen]`. */
struct completed complete(enum wait_method method, int count, MPI_Request *requests, int chosen,
                          bool with_statuses);
