/* What collctl doctor has found. */
#pragma once

#include <jansson.h>

#include "proto/base/base.h"

enum level {
    LEVEL_OK,
    LEVEL_UNCHECKED,
    LEVEL_WARNING,
    LEVEL_PROBLEM,
};

struct chart {
    json_t *findings; /* NULL to print each as it is made */
    const char *check; /* that is under way */
    unsigned counts[LEVEL_PROBLEM + 1];
};

PRINTF(2) void chart_ok(struct chart *chart, const char *format, ...);
/* Anything else comes with what to do about it. */
PRINTF(4) void chart_note(struct chart *chart, enum level level, const char *advice, const char *format, ...);

void chart_conclude(const struct chart *chart);
