/* Accumulates one group's calls, read from its nodes' trace rings over several inquiries. */
#pragma once

#include "proto/base/base.h"
#include "proto/control.pb-c.h"

#define DAEMON_TRACK UINT32_MAX

struct track {
    uint32_t rank; /* or DAEMON_TRACK */
    uint32_t pid;
    uint64_t last_call; /* the last call that was recorded or skipped */
    Pb__Entry *entries; /* oldest first, by the node's clock */
    size_t count;
};

struct recorded_node {
    char *name;
    int64_t clock_offset; /* this and round_trip come from the fastest exchange with the node */
    uint64_t round_trip;
    struct track *tracks;
    size_t track_count;
};

/* Zero it, and set `calls_max`. */
struct recording {
    size_t calls_max; /* for each track */
    struct recorded_node *nodes;
    size_t count;
    uint64_t after; /* the next inquiry asks for calls after this one */
};

/* Copies the new calls from one inquiry's findings. Returns true if any node had the group. */
bool recording_add(struct recording *recording, const Pb__Findings *findings);

/* Frees what the recording holds. */
void recording_cleanup(struct recording *recording);

struct coverage {
    size_t ranks;
    size_t fewest, most; /* calls recorded for any one rank */
    uint64_t missed; /* the most calls that a rank lacks between its first and its last */
    uint64_t clock_error; /* the most by which a node's times may be off, in nanoseconds */
};

/* Returns how complete the recording is, and how accurate its times are. */
struct coverage recording_measure(const struct recording *recording);
