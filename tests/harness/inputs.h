/* Random inputs whose reduction has the same bits in any order. */
#pragma once

#include "tests/harness/job.h"
#include "tests/harness/reference.h"

/* A rank's input repeats after this many elements, which keeps the reference quick. It is prime. */
#define PERIOD ((size_t)251)

typedef uint8_t period[PERIOD * ELEMENT_BYTES_MAX];

/* Fills one period for each of `size` ranks with random bits. */
void inputs_draw(period *inputs, int size, colld_type type, uint64_t *state);
/* Changes the inputs as needed to make their reduction independent of order. Padding stays random. */
void inputs_make_exact(period *inputs, int size, colld_type type, colld_op op, uint64_t *state);
