/* A daemon's descriptors and memory, for comparison with what it had at its start. */
#pragma once

#include "tests/harness/cluster.h"

struct footprint {
    size_t descriptors;
    size_t memfds; /* mappings of shared segments and regions */
    size_t heap_bytes, mapped_bytes; /* resident and anonymous: in malloc's heap, and elsewhere */
};

/* Call this before the daemons start. */
void footprint_prepare(void);
struct footprint footprint_of(int node);
/* Waits until the idle daemon holds no more than `start`, apart from the memory that it may cache. */
void footprint_await(int node, struct footprint start);
