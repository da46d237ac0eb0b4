/* Random inputs whose reduction has the same bits in any order. */
#pragma once

#include "tests/harness/job.h"
#include "tests/harness/reference.h"

/* A rank's input repeats after this many elements, which keeps the reference quick. It is prime. */
#define PERIOD ((size_t)251)

typedef uint8_t period[PERIOD * ELEMENT_BYTES_MAX];

/* One period for each of `size` ranks, of any bits at all. */
void inputs_draw(period *inputs, int size, colld_type type, uint64_t *state);
/* Changes what it must of those. Padding stays junk. */
void inputs_make_exact(period *inputs, int size, colld_type type, colld_op op, uint64_t *state);
