/* One rank of a trial. It runs on its own thread as an ordinary client of the local daemon, and times a
 * call. It uses only the socket and the shared segment, so it measures what a real job would get. */
#pragma once

#include "peer.pb-c.h"
#include "proto/shm/layout.h"

struct result {
    uint64_t calls, nanoseconds; /* on the slowest rank */
    char error[CAUSE_BYTES]; /* "" if all went well */
};

/* Joins the trial's group through the socket `fd`, times the call and fills `result`. Blocks, and takes
 * `fd`. To end it early, set `cancelled` and shut the socket down. */
void rank_run(const Pb__Trial *trial, int fd, const atomic_bool *cancelled, struct result *result);
