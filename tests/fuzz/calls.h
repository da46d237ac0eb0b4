/* Sound posts, as libcolld would write them, for the input to start from. */
#pragma once

#include "tests/fuzz/fake_clients.h"

/* A region starts with room for the table of each sitter. */
#define TABLE_BYTES ((size_t)SIDES * RANKS_MAX * sizeof(struct extent))

/* Writes a call of the input's choice for the members of one group, but for any that it leaves out. */
void calls_post(void);
/* Wakes the daemons for every shared segment. */
void calls_ring(void);
/* Has the members of one group retire what they have posted. */
void calls_retire(void);

/* An operation: all three, with time for the call. */
operation calls_run;

/* It is a finding unless another user's new job gets the right sum from this node's daemon. */
void calls_check_service(uint32_t node);
