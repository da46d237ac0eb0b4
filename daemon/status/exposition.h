/* Writes metrics in Prometheus's text format, and as JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "proto/base/base.h"

struct exposition {
    FILE *text;
    json_t *json; /* an object of families; NULL if that is not wanted */
    bool failed; /* for lack of memory */

    const char *family;
    json_t *samples; /* of that */
};

/* A list of names and values in turn. None may need escaping. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

void expose_family(struct exposition *out, const char *name, const char *type, const char *help);
/* A sample of the last family. `labels` may be NULL. */
void expose(struct exposition *out, const char *const *labels, double value);
/* The same for a histogram, whose samples have suffixes. */
void expose_part(struct exposition *out, const char *suffix, const char *const *labels, double value);
