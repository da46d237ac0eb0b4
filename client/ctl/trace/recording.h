/* The calls of one group, gathered from its nodes' diaries over several inquiries. */
#pragma once

#include "proto/base/base.h"
#include "proto/control.pb-c.h"

#define DAEMON_TRACK UINT32_MAX

struct track {
    uint32_t rank; /* or DAEMON_TRACK */
    uint32_t pid;
    uint64_t last_call; /* that has been taken, or passed over */
    Pb__Entry *entries; /* oldest first, by the node's clock */
    size_t count;
};

struct recorded_node {
    char *name;
    int64_t clock_offset; /* these two from the quickest exchange with it */
    uint64_t round_trip;
    struct track *tracks;
    size_t track_count;
};

/* Starts as zeros, but for the limit. */
struct recording {
    size_t calls_max; /* for each track */
    struct recorded_node *nodes;
    size_t node_count;
    uint64_t after; /* for the next inquiry */
};

/* Says whether any node had the group. */
bool recording_add(struct recording *recording, const Pb__Findings *findings);
void recording_cleanup(struct recording *recording);

struct coverage {
    size_t ranks;
    size_t fewest, most; /* calls of a rank */
    uint64_t missed; /* the most that lie between a rank's first and its last */
    uint64_t clock_error; /* the most by which a node's times may be off, in nanoseconds */
};

struct coverage recording_measure(const struct recording *recording);
