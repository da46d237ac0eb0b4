/* Valid posts, as libcolld would write them. The input then corrupts them. */
#pragma once

#include "tests/fuzz/fake_clients.h"

/* A region starts with room for one table for each member. */
#define TABLE_BYTES ((size_t)SIDES * RANKS_MAX * sizeof(struct extent))

/* Posts a call that the input chooses for the members of one group. The input may skip some members. */
void calls_post(void);
/* Wakes the daemons for every shared segment. */
void calls_ring(void);
/* Has the members of one group retire what they have posted. */
void calls_retire(void);

/* An operation that does all three, and lets time pass for the call. */
operation calls_run;

/* Reports a finding unless another user's new job gets the right sum from this node's daemon. */
void calls_check_service(uint32_t node);
