/* The counts that COLLD_REPORT prints. */
#pragma once

#include <stdbool.h>

/* Whether a call is offloaded, or else why it is left to MPI. */
enum way {
    WAY_OFFLOADED,
    WAY_SINGLE_RANK, /* the communicator has one rank, so MPI only copies */
    WAY_USER_OP,
    WAY_UNSUPPORTED,
    WAY_INTERCOMMUNICATOR,
    WAY_NEIGHBOURS,
    WAY_NO_GROUP,
    WAYS,
};

/* Turns counting and printing on. */
void report_enable(void);

/* Counts one collective call. Thread-safe. */
void report_count(enum way way);

/* Prints the counts to stderr, if enabled. */
void report_print(void);
