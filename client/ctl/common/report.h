/* Prints the daemon's messages as a table or as JSON, from one list of columns. */
#pragma once

#include "client/ctl/common/format.h"

/* What becomes of a zero. A line or a column that is all blank is left out. */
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

/* A field that the message lacks is taken from its parent, and is not there if it has none. */
struct row {
    const ProtobufCMessage *message, *parent;
};

/* One message: a line for each column, or an object. */
void report_one(const struct column *columns, const ProtobufCMessage *message, bool json);

/* A message whose first field is repeated: a row for each element, or an array of objects. */
void report_list(const struct column *columns, const ProtobufCMessage *list, bool json);

/* The parts of those two, for reports that have several. `field` names the parents' repeated field. */
void report_record(const struct column *columns, struct row row);
json_t *report_object(const struct column *columns, struct row row);
void report_table(const struct column *columns, const ProtobufCMessage *const *parents, size_t count,
                  const char *field);
json_t *report_array(const struct column *columns, const ProtobufCMessage *parent, const char *field);

/* For rows that no message lists. `noun` is what there are none of, if so. */
void report_rows(const struct column *columns, const struct row *rows, size_t count, const char *noun);
json_t *report_objects(const struct column *columns, const struct row *rows, size_t count);

/* Prints `value` on one line, and releases it. */
void report_json(json_t *value);
