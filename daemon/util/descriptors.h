/* Who may take the last descriptors under the daemon's limit (ulimit -n).
 *
 * UCX opens files for a moment while it sets up a connection, and aborts if it cannot. So peers' connections
 * leave a few descriptors free, and clients leave a few more, for the peers. */
#pragma once

#include <stdbool.h>

/* How many must be free before each of these may begin. */
enum descriptor_use {
    DESCRIPTORS_FOR_PEER = 8,
    DESCRIPTORS_FOR_CLIENT = 20,
    DESCRIPTORS_FOR_UCX_WORKER = 24,
    DESCRIPTORS_TO_START = 32,
};

/* Whether enough descriptors are free now. Leaves errno at EMFILE, for the caller to report. Any thread may
 * call it. */
bool descriptors_suffice(enum descriptor_use use);
