/* The counts that COLLD_REPORT prints. */
#pragma once

#include <stdbool.h>

/* How a call is run, and why. */
enum way {
    WAY_OFFLOADED,
    WAY_ALONE, /* MPI has only to copy */
    WAY_USER_OP,
    WAY_LACKING,
    WAY_INTERCOMMUNICATOR,
    WAY_NEIGHBOURS,
    WAY_NO_GROUP,
    WAYS,
};

/* Nothing is counted or printed without this. */
void report_enable(void);
void report_count(enum way way);
void report_print(void);
