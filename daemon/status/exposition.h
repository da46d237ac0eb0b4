/* Writes metrics in Prometheus's text format, and as JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "proto/base/base.h"

struct exposition {
    FILE *text;
    json_t *json; /* an object with a key per metric family; NULL for text only */
    bool failed; /* set if memory ran out */

    const char *family;
    json_t *samples; /* the JSON samples of the current family */
};

/* Alternating label names and values. They are not escaped, so none may contain special characters. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Starts a metric family, to which the following samples belong. Keeps the pointer `name`. */
void expose_family(struct exposition *out, const char *name, const char *type, const char *help);

/* Writes one sample of the current family. `labels` may be NULL. */
void expose(struct exposition *out, const char *const *labels, double value);

/* Like expose, but appends `suffix` to the name, as for a histogram's "_bucket", "_sum" and "_count". */
void expose_part(struct exposition *out, const char *suffix, const char *const *labels, double value);
