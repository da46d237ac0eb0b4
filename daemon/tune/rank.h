/* One rank of a trial: an ordinary client of its own daemon, on a thread, that times a call. It uses only its
 * socket and the shared segment, so what it measures is what a job would get. */
#pragma once

#include "peer.pb-c.h"
#include "proto/shm/layout.h"

struct result {
    uint64_t calls, nanoseconds; /* on the slowest rank */
    char error[CAUSE_BYTES]; /* "" if all went well */
};

/* Blocks, and takes `fd`. To end it early, set `cancelled` and shut the socket down. */
void rank_run(const Pb__Trial *trial, int fd, const atomic_bool *cancelled, struct result *result);
