/* The arithmetic of colld, written plainly and sharing no code with it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "colld.h"

#define TYPES (COLLD_FLOAT64 + 1)
#define OPS (COLLD_MAXLOC + 1)

size_t reference_size(colld_type type);
bool reference_has_op(colld_type type, colld_op op);

/* Rounds to nearest even, or wraps. */
void reference_store(colld_type type, void *array, size_t index, double value);
double reference_load(colld_type type, const void *array, size_t index);

/* As on one node, with one source for each rank. */
void reference_reduce(colld_type type, colld_op op, const void *const *sources, size_t source_count,
                      size_t count, void *out);

/* The next of a seeded sequence. */
uint64_t random_next(uint64_t *state);
