/* Prints the daemon's messages as a table or as JSON, from one list of columns. */
#pragma once

#include "client/ctl/common/format.h"

/* How a zero value is shown. A line or a column that is entirely blank is omitted. */
enum zero {
    ZERO_SHOWN,
    ZERO_BLANK,
    ZERO_ABSENT, /* blank, and null in JSON, like a field that is not there */
};

/* A list of columns ends with an empty one. */
struct column {
    const char *field; /* its name in the message, and its key in JSON */
    const char *heading; /* NULL if it is only for JSON */
    enum format format;
    enum zero zero;
};

/* The source of one row. A field that `message` lacks is taken from `parent`, or is absent if that is
 * NULL. */
struct row {
    const ProtobufCMessage *message, *parent;
};

/* Prints the elements of a message's first field, which is repeated, as a table or as a JSON array. */
void report_list(const struct column *columns, const ProtobufCMessage *list, bool json);

/* Prints one row vertically, with a heading and a value on each line. */
void report_record(const struct column *columns, struct row row);

/* Returns a new JSON object with a key for each column. */
json_t *report_object(const struct column *columns, struct row row);

/* Prints one table of the elements of the repeated `field` in all of `parents`. */
void report_table(const struct column *columns, const ProtobufCMessage *const *parents, size_t count,
                  const char *field);

/* Returns a new JSON array of the elements of the parent's repeated `field`. */
json_t *report_array(const struct column *columns, const ProtobufCMessage *parent, const char *field);

/* Prints a table of `rows`, or "no NOUN" if there are none. */
void report_rows(const struct column *columns, const struct row *rows, size_t count, const char *noun);

/* Returns a new JSON array with an object for each row. */
json_t *report_objects(const struct column *columns, const struct row *rows, size_t count);

/* Prints `value` on one line, and releases it. */
void report_json(json_t *value);
