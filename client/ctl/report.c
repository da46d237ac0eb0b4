/* Prints the daemon's messages as a table or as JSON, from one list of columns. */
#include "client/ctl/report.h"

#include <err.h>
#include <inttypes.h>
#include <libsmartcols.h>
#include <pwd.h>
#include <stdio.h>

#include "client/ctl/verb.h"

DEFINE_CLEANUP(struct libscols_table *, scols_unref_table)

/* With no memory for a few lines of output, there is nothing better to do than stop. */
static void *must(void *allocated)
{
    if (!allocated)
        errx(OUTCOME_FAILED, "out of memory");
    return allocated;
}

/* A field of one message. */
struct field {
    ProtobufCType type;
    const void *value;
    size_t count; /* if it is repeated */
};

static struct field field_of(const ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *descriptor =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
    const void *value = (const char *)message + descriptor->offset;
    const void *count = (const char *)message + descriptor->quantifier_offset;
    if (descriptor->label == PROTOBUF_C_LABEL_REPEATED)
        return (struct field){descriptor->type, *(void *const *)value, *(const size_t *)count};
    return (struct field){descriptor->type, value, 1};
}

static uint64_t number_of(struct field field)
{
    return field.type == PROTOBUF_C_TYPE_UINT64 ? *(const uint64_t *)field.value
                                                : *(const uint32_t *)field.value;
}

json_t *report_text(const char *bytes)
{
    json_t *valid = json_string(bytes);
    if (valid)
        return valid;

    CLEANUP(free) char *text = NULL;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));
    for (const unsigned char *byte = (const unsigned char *)bytes; *byte; byte++)
        fprintf(stream, *byte < 0x80 ? "%c" : "\\x%02x", *byte);
    fclose(stream);
    return json_string(text);
}

static json_t *encode_text(struct field field)
{
    return report_text(*(char *const *)field.value);
}

static json_t *encode_number(struct field field)
{
    return json_integer((json_int_t)number_of(field));
}

static json_t *encode_boolean(struct field field)
{
    return json_boolean(number_of(field));
}

static json_t *encode_ranks(struct field field)
{
    const uint32_t *ranks = field.value;
    json_t *array = json_array();
    for (size_t i = 0; i < field.count; i++)
        json_array_append_new(array, must(json_integer(ranks[i])));
    return array;
}

static json_t *encode_id(struct field field)
{
    return json_sprintf("%016" PRIx64, number_of(field));
}

static void print_text(struct field field, FILE *cell)
{
    fputs(*(char *const *)field.value, cell);
}

static void print_number(struct field field, FILE *cell)
{
    fprintf(cell, "%" PRIu64, number_of(field));
}

static void print_yes_no(struct field field, FILE *cell)
{
    fputs(number_of(field) ? "yes" : "no", cell);
}

static void print_bytes(struct field field, FILE *cell)
{
    const char *unit = "BKMGTPE";
    double amount = (double)number_of(field);
    while (amount >= 1024) {
        amount /= 1024;
        unit++;
    }
    fprintf(cell, "%.*f%c", *unit != 'B' && amount < 10, amount, *unit);
}

static void print_milliseconds(struct field field, FILE *cell)
{
    const uint64_t seconds = number_of(field) / 1000, minutes = seconds / 60, hours = minutes / 60;
    if (hours >= 24)
        fprintf(cell, "%" PRIu64 "d%02" PRIu64 "h", hours / 24, hours % 24);
    else if (hours)
        fprintf(cell, "%" PRIu64 "h%02" PRIu64 "m", hours, minutes % 60);
    else if (minutes)
        fprintf(cell, "%" PRIu64 "m%02" PRIu64 "s", minutes, seconds % 60);
    else
        fprintf(cell, "%" PRIu64 "s", seconds);
}

static void print_user(struct field field, FILE *cell)
{
    const struct passwd *user = getpwuid((uid_t)number_of(field));
    if (user)
        fputs(user->pw_name, cell);
    else
        print_number(field, cell);
}

/* "0-3,8" */
static void print_ranks(struct field field, FILE *cell)
{
    const uint32_t *ranks = field.value;
    for (size_t first = 0, last = 0; first < field.count; first = ++last) {
        while (last + 1 < field.count && ranks[last + 1] == ranks[last] + 1)
            last++;
        fprintf(cell, "%s%" PRIu32, first ? "," : "", ranks[first]);
        if (last > first)
            fprintf(cell, "-%" PRIu32, ranks[last]);
    }
}

static void print_id(struct field field, FILE *cell)
{
    fprintf(cell, "%016" PRIx64, number_of(field));
}

static const struct {
    json_t *(*encode)(struct field field);
    void (*print)(struct field field, FILE *cell);
    int alignment;
} formats[] = {
    [FORMAT_TEXT] = {encode_text, print_text, 0},
    [FORMAT_NUMBER] = {encode_number, print_number, SCOLS_FL_RIGHT},
    [FORMAT_YES_NO] = {encode_boolean, print_yes_no, 0},
    [FORMAT_BYTES] = {encode_number, print_bytes, SCOLS_FL_RIGHT},
    [FORMAT_MILLISECONDS] = {encode_number, print_milliseconds, SCOLS_FL_RIGHT},
    [FORMAT_USER] = {encode_number, print_user, 0},
    [FORMAT_RANKS] = {encode_ranks, print_ranks, 0},
    [FORMAT_ID] = {encode_id, print_id, 0},
};

void report_json(json_t *value)
{
    json_dumpf(must(value), stdout, 0);
    putchar('\n');
    json_decref(value);
}

static json_t *object_of(const struct column *columns, const ProtobufCMessage *message)
{
    json_t *object = must(json_object());
    for (const struct column *column = columns; column->field; column++)
        json_object_set_new(object, column->field,
                            must(formats[column->format].encode(field_of(message, column->field))));
    return object;
}

/* libsmartcols escapes whatever is not printable, so no name can steer the terminal. */
static void fill_cell(struct libscols_line *line, size_t index, const struct column *column,
                      const ProtobufCMessage *message)
{
    char *text;
    size_t size;
    FILE *cell = must(open_memstream(&text, &size));
    formats[column->format].print(field_of(message, column->field), cell);
    fclose(cell);
    scols_line_refer_data(line, index, must(text));
}

static struct libscols_table *table_new(void)
{
    struct libscols_table *table = must(scols_new_table());
    scols_table_set_column_separator(table, "  ");
    /* Fitting a terminal's width would break rows that have one long name or cause. */
    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    return table;
}

static void print_record(const struct column *columns, const ProtobufCMessage *message)
{
    CLEANUP(scols_unref_table) struct libscols_table *table = table_new();
    scols_table_enable_noheadings(table, true);
    must(scols_table_new_column(table, "", 0, 0));
    must(scols_table_new_column(table, "", 0, 0));
    for (const struct column *column = columns; column->field; column++) {
        struct libscols_line *line = must(scols_table_new_line(table, NULL));
        scols_line_set_data(line, 0, column->heading);
        fill_cell(line, 1, column, message);
    }
    scols_print_table(table);
}

static void print_rows(const struct column *columns, ProtobufCMessage *const *rows, size_t count)
{
    CLEANUP(scols_unref_table) struct libscols_table *table = table_new();
    for (const struct column *column = columns; column->field; column++)
        must(scols_table_new_column(table, column->heading, 0, formats[column->format].alignment));
    for (size_t row = 0; row < count; row++) {
        struct libscols_line *line = must(scols_table_new_line(table, NULL));
        for (size_t i = 0; columns[i].field; i++)
            fill_cell(line, i, &columns[i], rows[row]);
    }
    scols_print_table(table);
}

static json_t *array_of(const struct column *columns, ProtobufCMessage *const *rows, size_t count)
{
    json_t *array = json_array();
    for (size_t row = 0; row < count; row++)
        json_array_append_new(array, object_of(columns, rows[row]));
    return array;
}

void report_one(const struct column *columns, const ProtobufCMessage *message, bool json)
{
    if (json)
        report_json(object_of(columns, message));
    else
        print_record(columns, message);
}

void report_list(const struct column *columns, const ProtobufCMessage *list, bool json)
{
    const char *name = list->descriptor->fields[0].name;
    const struct field rows = field_of(list, name);
    if (json)
        report_json(array_of(columns, rows.value, rows.count));
    else if (rows.count)
        print_rows(columns, rows.value, rows.count);
    else
        printf("no %s\n", name);
}
