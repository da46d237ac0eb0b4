/* Prints the daemon's messages as a table or as JSON, from one list of columns. */
#pragma once

#include <jansson.h>
#include <protobuf-c/protobuf-c.h>

#include "proto/base/base.h"

/* How a field is shown. JSON has the plain value, where a table has the one that people read. */
enum format {
    FORMAT_TEXT,
    FORMAT_NUMBER,
    FORMAT_YES_NO,
    FORMAT_BYTES,
    FORMAT_MILLISECONDS,
    FORMAT_USER,
    FORMAT_RANKS,
    FORMAT_ID, /* 64 bits as a string of hex digits, since JSON's readers round such numbers */
};

/* A list of columns ends with an empty one. */
struct column {
    const char *field; /* its name in the message, and its key in JSON */
    const char *heading;
    enum format format;
};

/* One message: a line for each column, or an object. */
void report_one(const struct column *columns, const ProtobufCMessage *message, bool json);

/* A message whose only field is repeated: a row for each element, or an array of objects. */
void report_list(const struct column *columns, const ProtobufCMessage *list, bool json);

/* Prints `value` on one line, and releases it. */
void report_json(json_t *value);

/* A JSON string of any bytes: if they are not UTF-8, those outside ASCII are spelt \xNN. */
json_t *report_text(const char *bytes);
