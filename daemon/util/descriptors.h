/* Keeps some descriptors in reserve under the daemon's limit (ulimit -n).
 *
 * UCX opens files briefly while it sets up a connection, and aborts if it cannot. So a peer's connection
 * must leave a few descriptors free. A client must leave a few more, so that peers can still connect. */
#pragma once

#include <stdbool.h>

/* How many must be free before each of these may begin. */
enum descriptor_use {
    DESCRIPTORS_FOR_PEER = 8,
    DESCRIPTORS_FOR_CLIENT = 20,
    DESCRIPTORS_FOR_UCX_WORKER = 24,
    DESCRIPTORS_TO_START = 32,
};

/* Returns true if enough descriptors are free for `use`. Sets errno to EMFILE, for the caller to report.
 * Any thread may call it. */
bool descriptors_suffice(enum descriptor_use use);
