/* The counts that COLLD_REPORT prints. */
#pragma once

#include <stdbool.h>

/* Whether a call is offloaded, or else why it is left to MPI. */
enum offload_choice {
    CHOICE_OFFLOADED,
    CHOICE_SINGLE_RANK, /* the communicator has one rank, so MPI only copies */
    CHOICE_USER_OP,
    CHOICE_UNSUPPORTED,
    CHOICE_INTERCOMMUNICATOR,
    CHOICE_NEIGHBOURS,
    CHOICE_NO_GROUP,
    CHOICE_WATCHED,
    CHOICES,
};

/* Turns counting and printing on. */
void report_enable(void);

/* Counts one collective call. Thread-safe. */
void report_count(enum offload_choice choice);

/* Prints the counts to stderr, if enabled. */
void report_print(void);
