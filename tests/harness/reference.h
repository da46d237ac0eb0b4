/* The arithmetic of colld, written plainly and sharing no code with it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "colld.h"

#define TYPES (COLLD_FLOAT64_PAIR + 1)
#define OPS (COLLD_MAXLOC + 1)
#define ELEMENT_BYTES_MAX ((size_t)32)

/* An element is one number, or two: real and imaginary, or value and index. */
extern const struct form {
    enum {
        FORM_BITS,
        FORM_BOOL,
        FORM_SIGNED,
        FORM_UNSIGNED,
        FORM_FLOAT,
        FORM_COMPLEX,
        FORM_PAIR,
    } kind;
    size_t size, part_count;
    struct {
        colld_type type;
        size_t offset;
    } parts[2];
} forms[TYPES];

size_t reference_size(colld_type type);
bool reference_has_op(colld_type type, colld_op op);

/* Rounds to nearest even, or wraps. */
void reference_store_part(colld_type type, void *element, size_t part, long double value);
long double reference_load_part(colld_type type, const void *element, size_t part);
/* The same for the first part of an element of an array. */
void reference_store(colld_type type, void *array, size_t index, long double value);
long double reference_load(colld_type type, const void *array, size_t index);

/* As on one node, with one source for each rank. `out` is none of them. */
void reference_reduce(colld_type type, colld_op op, const void *const *sources, size_t source_count,
                      size_t count, void *out);
/* AVG under `avg = before`. */
void reference_average_before(colld_type type, const void *const *sources, size_t source_count, size_t count,
                              void *out);

/* The next of a seeded sequence. */
uint64_t random_next(uint64_t *state);

static inline size_t random_below(uint64_t *state, size_t limit)
{
    return random_next(state) % limit;
}
