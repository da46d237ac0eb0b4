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

/* Records that the current check passed. */
PRINTF(2) void results_ok(struct results *results, const char *format, ...);

/* Records a result that is not OK, with advice on what to do about it. */
PRINTF(4)
void results_note(struct results *results, enum level level, const char *advice, const char *format, ...);

/* Prints the totals, or the whole JSON document, which it then releases. */
void results_print(const struct results *results);
