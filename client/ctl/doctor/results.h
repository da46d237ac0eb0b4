/* Collects and prints the results of the checks of "collctl doctor". */
#pragma once

#include <jansson.h>

#include "proto/base/base.h"

enum level {
    LEVEL_OK,
    LEVEL_UNCHECKED,
    LEVEL_WARNING,
    LEVEL_PROBLEM,
};

struct results {
    json_t *findings; /* a JSON array, or NULL to print each result at once */
    const char *check; /* the name of the current check */
    unsigned counts[LEVEL_PROBLEM + 1];
};

/* Records a result. One that is not OK has advice on what to do about it. */
PRINTF(4)
void results_note(struct results *results, enum level level, const char *advice, const char *format, ...);

/* results_note for each level. */
#define results_ok(results, ...) results_note(results, LEVEL_OK, NULL, __VA_ARGS__)
#define results_unchecked(results, ...) results_note(results, LEVEL_UNCHECKED, __VA_ARGS__)
#define results_warning(results, ...) results_note(results, LEVEL_WARNING, __VA_ARGS__)
#define results_problem(results, ...) results_note(results, LEVEL_PROBLEM, __VA_ARGS__)

/* Prints the totals, or the whole JSON document, which it then releases. */
void results_print(const struct results *results);
