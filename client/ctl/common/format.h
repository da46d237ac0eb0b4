/* One field of a message, as people read it and as JSON. */
#pragma once

#include <jansson.h>
#include <protobuf-c/protobuf-c.h>
#include <stdio.h>

#include "proto/base/base.h"

struct field {
    ProtobufCType type;
    const void *value;
    size_t count; /* unless it is repeated, 1; or 0 for a message or a part of a oneof that is not there */
    bool repeated;
};

struct field field_of(const ProtobufCMessage *message, const char *name);

/* Whether it is 0, false, empty or not there. */
bool field_is_zero(struct field field);

/* How a field is shown. JSON has the plain value, where a table has the one that people read. */
enum format {
    FORMAT_TEXT,
    FORMAT_STATE, /* text, which a terminal shows in colour */
    FORMAT_NUMBER,
    FORMAT_YES_NO,
    FORMAT_BYTES,
    FORMAT_THRESHOLD, /* bytes, or 0 for never */
    FORMAT_RATE, /* bytes a second, which people read in bits */
    FORMAT_PER_SECOND, /* these two are doubles */
    FORMAT_BYTES_PER_SECOND,
    FORMAT_PERCENT,
    FORMAT_SECONDS, /* a double */
    FORMAT_NANOSECONDS,
    FORMAT_MILLISECONDS,
    FORMAT_FINE_MILLISECONDS, /* below a minute, people read all of its digits */
    FORMAT_USER,
    FORMAT_RANGES, /* ascending numbers */
    FORMAT_ID, /* 64 bits as a string of hex digits, since JSON's readers round such numbers */
    FORMAT_SPAN,
    FORMAT_SPANS,
};

struct format_info {
    json_t *(*encode)(struct field field);
    void (*print)(struct field field, FILE *cell);
    bool flush_right;
};

extern const struct format_info formats[];

/* As in "940Mbit/s": by powers of 1000, and to at most so many digits. */
void format_per_second(double amount, const char *unit, int digits, FILE *out);

/* A JSON string of any bytes: if they are not UTF-8, those outside ASCII are spelt \xNN. */
json_t *format_text(const char *bytes);
