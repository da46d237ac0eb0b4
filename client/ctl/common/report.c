/* Prints the daemon's messages as a table or as JSON, from one list of columns. */
#include "client/ctl/common/report.h"

#include <libsmartcols.h>

#include "client/ctl/common/terminal.h"
#include "client/ctl/common/verb.h"

DEFINE_CLEANUP(struct libscols_table *, scols_unref_table)

static struct field field_in(struct row row, const struct column *column)
{
    const bool own = protobuf_c_message_descriptor_get_field_by_name(row.message->descriptor, column->field);
    const ProtobufCMessage *holder = own ? row.message : row.parent;
    return holder ? field_of(holder, column->field) : (struct field){0};
}

static struct row row_of(const ProtobufCMessage *parent, struct field rows, size_t index)
{
    return (struct row){((const ProtobufCMessage *const *)rows.value)[index], parent};
}

static bool is_absent(const struct column *column, struct field field)
{
    return (!field.repeated && !field.count) || (column->zero == ZERO_ABSENT && field_is_zero(field));
}

static bool is_blank(const struct column *column, struct field field)
{
    return !column->heading || is_absent(column, field) ||
           (column->zero == ZERO_BLANK && field_is_zero(field));
}

void report_json(json_t *value)
{
    json_dumpf(must(value), stdout, JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(value);
}

json_t *report_object(const struct column *columns, struct row row)
{
    json_t *object = must(json_object());
    for (const struct column *column = columns; column->field; column++) {
        const struct field field = field_in(row, column);
        json_object_set_new(object, column->field,
                            is_absent(column, field) ? json_null()
                                                     : must(formats[column->format].encode(field)));
    }
    return object;
}

json_t *report_array(const struct column *columns, const ProtobufCMessage *parent, const char *field)
{
    const struct field rows = field_of(parent, field);
    json_t *array = must(json_array());
    for (size_t i = 0; i < rows.count; i++)
        json_array_append_new(array, report_object(columns, row_of(parent, rows, i)));
    return array;
}

json_t *report_objects(const struct column *columns, const struct row *rows, size_t count)
{
    json_t *array = must(json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, report_object(columns, rows[i]));
    return array;
}

/* libsmartcols escapes unprintable characters, so a name cannot inject terminal control sequences. */
static void fill_cell(struct libscols_line *line, size_t index, enum format format, struct field field)
{
    char *text;
    size_t size;
    FILE *cell = must(open_memstream(&text, &size));
    formats[format].print(field, cell);
    fclose(cell);
    scols_line_refer_data(line, index, must(text));
    if (format == FORMAT_STATE)
        scols_cell_set_color(scols_line_get_cell(line, index), colour_of(text));
}

static struct libscols_table *table_new(void)
{
    struct libscols_table *table = must(scols_new_table());
    scols_table_set_column_separator(table, "  ");
    scols_table_enable_colors(table, true);
    /* Fitting a terminal's width would break rows that have one long name or cause. */
    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    return table;
}

void report_record(const struct column *columns, struct row row)
{
    CLEANUP(scols_unref_table) struct libscols_table *table = table_new();
    scols_table_enable_noheadings(table, true);
    must(scols_table_new_column(table, "", 0, 0));
    must(scols_table_new_column(table, "", 0, 0));
    for (const struct column *column = columns; column->field; column++) {
        const struct field field = field_in(row, column);
        if (is_blank(column, field))
            continue;
        struct libscols_line *line = must(scols_table_new_line(table, NULL));
        scols_line_set_data(line, 0, column->heading);
        fill_cell(line, 1, column->format, field);
    }
    scols_print_table(table);
}

/* A column is hidden until one of its cells is filled. */
static void add_line(struct libscols_table *table, const struct column *columns, struct row row)
{
    struct libscols_line *line = must(scols_table_new_line(table, NULL));
    for (size_t i = 0; columns[i].field; i++) {
        const struct field field = field_in(row, &columns[i]);
        if (is_blank(&columns[i], field))
            continue;
        fill_cell(line, i, columns[i].format, field);
        scols_column_set_flags(scols_table_get_column(table, i),
                               formats[columns[i].format].flush_right ? SCOLS_FL_RIGHT : 0);
    }
}

static struct libscols_table *table_of(const struct column *columns)
{
    struct libscols_table *table = table_new();
    for (const struct column *column = columns; column->field; column++)
        must(scols_table_new_column(table, column->heading ?: "", 0, SCOLS_FL_HIDDEN));
    return table;
}

static void print_table(struct libscols_table *table, const char *noun)
{
    if (scols_table_is_empty(table))
        printf("no %s\n", noun);
    else
        scols_print_table(table);
}

void report_table(const struct column *columns, const ProtobufCMessage *const *parents, size_t count,
                  const char *field)
{
    CLEANUP(scols_unref_table) struct libscols_table *table = table_of(columns);
    for (size_t parent = 0; parent < count; parent++) {
        const struct field rows = field_of(parents[parent], field);
        for (size_t i = 0; i < rows.count; i++)
            add_line(table, columns, row_of(parents[parent], rows, i));
    }
    print_table(table, field);
}

void report_rows(const struct column *columns, const struct row *rows, size_t count, const char *noun)
{
    CLEANUP(scols_unref_table) struct libscols_table *table = table_of(columns);
    for (size_t i = 0; i < count; i++)
        add_line(table, columns, rows[i]);
    print_table(table, noun);
}

void report_list(const struct column *columns, const ProtobufCMessage *list, bool json)
{
    const char *field = list->descriptor->fields[0].name;
    if (json)
        report_json(report_array(columns, list, field));
    else
        report_table(columns, &list, 1, field);
}
