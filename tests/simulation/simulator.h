/* What can be learnt from a graph. Each of these fails the test on a deadlock. */
#pragma once

#include "tests/simulation/graph.h"

struct ordering {
    uint64_t order; /* a hash of the order in which every element of every result was combined */
    bool alike; /* that order was the same on every node */
    bool ascending;
};

/* Moves values through the nodes' buffers, in a random order. Fails the test unless every element of every
 * result has just the right contributions, once each, from the right position. */
struct ordering simulate(const struct graph *graph, uint64_t *seed);

/* Memory and time grow with the square of this. */
#define RACE_EVENTS_MAX 10000

/* Fails the test if there is any order in which two uses of the same bytes, one of them a write, can swap. */
void check_races(const struct graph *graph);

struct measurement {
    struct cost cost; /* its `path` is the heaviest chain of transfers that wait for one another */
    /* How long the whole takes, in bytes, if each node sends one message at a time and receives one at a
     * time, and nothing else takes any time. */
    double duration;
    double scratch; /* the most bytes of any node */
};

struct measurement measure(const struct graph *graph);
