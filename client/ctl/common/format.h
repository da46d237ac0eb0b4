/* Formats one field of a protobuf message, for a table or as JSON. */
#pragma once

#include <jansson.h>
#include <protobuf-c/protobuf-c.h>
#include <stdio.h>

#include "proto/base/base.h"

struct field {
    ProtobufCType type;
    const void *value;
    size_t count; /* the length if repeated; otherwise 1, or 0 for an absent message or oneof member */
    bool repeated;
};

/* Returns a view of the field with this name, which must exist. It points into `message`. */
struct field field_of(const ProtobufCMessage *message, const char *name);

/* Returns true if the field is 0, false, empty or absent. */
bool field_is_zero(struct field field);

/* How a field is shown. JSON has the raw value, and a table has a human-readable one. */
enum format {
    FORMAT_TEXT,
    FORMAT_STATE, /* text, which a terminal shows in colour */
    FORMAT_NUMBER,
    FORMAT_YES_NO,
    FORMAT_BYTES,
    FORMAT_THRESHOLD, /* bytes, or 0 for never */
    FORMAT_RATE, /* bytes per second, shown in bits per second */
    FORMAT_PER_SECOND, /* these two are doubles */
    FORMAT_BYTES_PER_SECOND,
    FORMAT_PERCENT,
    FORMAT_SECONDS, /* a double */
    FORMAT_NANOSECONDS,
    FORMAT_MILLISECONDS,
    FORMAT_FINE_MILLISECONDS, /* keeps the milliseconds if under a minute */
    FORMAT_USER,
    FORMAT_RANGES, /* ascending numbers */
    FORMAT_ID, /* 64 bits as a hex string, since JSON parsers round such large numbers */
    FORMAT_SPAN,
    FORMAT_SPANS,
};

struct format_info {
    json_t *(*encode)(struct field field);
    void (*print)(struct field field, FILE *cell);
    bool flush_right;
};

extern const struct format_info formats[];

/* Prints a rate such as "940Mbit/s", scaled by powers of 1000, with at most `digits` significant digits. */
void format_per_second(double amount, const char *unit, int digits, FILE *out);

/* Returns a new JSON string for any bytes. If they are not valid UTF-8, non-ASCII bytes are written as
 * \xNN. */
json_t *format_text(const char *bytes);
