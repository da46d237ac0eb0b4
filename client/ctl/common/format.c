/* Formats one field of a protobuf message, for a table or as JSON. */
#include "client/ctl/common/format.h"

#include <assert.h>
#include <inttypes.h>
#include <pwd.h>

#include "client/ctl/common/verb.h"
#include "proto/control.pb-c.h"

struct field field_of(const ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *descriptor =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
    assert(descriptor);
    const void *value = (const char *)message + descriptor->offset;
    const void *quantifier = (const char *)message + descriptor->quantifier_offset;

    if (descriptor->label == PROTOBUF_C_LABEL_REPEATED)
        return (struct field){descriptor->type, *(void *const *)value, *(const size_t *)quantifier, true};
    if (descriptor->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return (struct field){descriptor->type, value,
                              .count = *(const uint32_t *)quantifier == descriptor->id};
    return (struct field){descriptor->type, value,
                          .count = descriptor->type != PROTOBUF_C_TYPE_MESSAGE || *(void *const *)value};
}

static uint64_t number_of(struct field field)
{
    return field.type == PROTOBUF_C_TYPE_UINT64 ? *(const uint64_t *)field.value
                                                : *(const uint32_t *)field.value;
}

bool field_is_zero(struct field field)
{
    if (!field.count || field.type == PROTOBUF_C_TYPE_MESSAGE)
        return !field.count;
    if (field.type == PROTOBUF_C_TYPE_STRING)
        return !**(char *const *)field.value;
    if (field.type == PROTOBUF_C_TYPE_DOUBLE)
        return *(const double *)field.value == 0;
    return !field.repeated && !number_of(field);
}

json_t *format_text(const char *bytes)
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
    return format_text(*(char *const *)field.value);
}

static json_t *encode_number(struct field field)
{
    return json_integer((json_int_t)number_of(field));
}

static json_t *encode_boolean(struct field field)
{
    return json_boolean(number_of(field));
}

static json_t *encode_real(struct field field)
{
    return json_real(*(const double *)field.value);
}

static json_t *encode_ranges(struct field field)
{
    const uint32_t *numbers = field.value;
    json_t *array = json_array();
    for (size_t i = 0; i < field.count; i++)
        json_array_append_new(array, must(json_integer(numbers[i])));
    return array;
}

static json_t *encode_id(struct field field)
{
    return json_sprintf("%016" PRIx64, number_of(field));
}

static json_t *encode_span(struct field field)
{
    const Pb__SpanInfo *span = *(Pb__SpanInfo *const *)field.value;
    return json_pack("{s:s, s:I, s:I}", "buffer", span->buffer, "offset", (json_int_t)span->offset, "length",
                     (json_int_t)span->length);
}

static json_t *encode_spans(struct field field)
{
    Pb__SpanInfo *const *spans = field.value;
    json_t *array = json_array();
    for (size_t i = 0; i < field.count; i++)
        json_array_append_new(array, must(encode_span((struct field){.value = &spans[i]})));
    return array;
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

static void print_threshold(struct field field, FILE *cell)
{
    if (number_of(field))
        print_bytes(field, cell);
    else
        fputs("never", cell);
}

void format_per_second(double amount, const char *unit, int digits, FILE *out)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T"};
    size_t power = 0;
    for (; amount >= 1000 && power + 1 < LENGTH(prefixes); power++)
        amount /= 1000;
    fprintf(out, "%.*g%s%s/s", digits, amount, prefixes[power], unit);
}

static void print_rate(struct field field, FILE *cell)
{
    format_per_second(8 * (double)number_of(field), "bit", 4, cell);
}

static void print_per_second(struct field field, FILE *cell)
{
    format_per_second(*(const double *)field.value, "", 4, cell);
}

static void print_bytes_per_second(struct field field, FILE *cell)
{
    format_per_second(*(const double *)field.value, "B", 4, cell);
}

static void print_percent(struct field field, FILE *cell)
{
    print_number(field, cell);
    fputc('%', cell);
}

static void print_seconds(struct field field, FILE *cell)
{
    const double seconds = *(const double *)field.value;
    if (seconds < 1e-3)
        fprintf(cell, "%.1fus", seconds * 1e6);
    else if (seconds < 1)
        fprintf(cell, "%.2fms", seconds * 1e3);
    else
        fprintf(cell, "%.2fs", seconds);
}

static void print_nanoseconds(struct field field, FILE *cell)
{
    print_seconds((struct field){.value = &(double){(double)number_of(field) / 1e9}}, cell);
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

static void print_fine_milliseconds(struct field field, FILE *cell)
{
    if (number_of(field) < 60000)
        fprintf(cell, "%.3fs", (double)number_of(field) / 1000);
    else
        print_milliseconds(field, cell);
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
static void print_ranges(struct field field, FILE *cell)
{
    const uint32_t *numbers = field.value;
    for (size_t first = 0, last = 0; first < field.count; first = ++last) {
        while (last + 1 < field.count && numbers[last + 1] == numbers[last] + 1)
            last++;
        fprintf(cell, "%s%" PRIu32, first ? "," : "", numbers[first]);
        if (last > first)
            fprintf(cell, "-%" PRIu32, numbers[last]);
    }
}

static void print_id(struct field field, FILE *cell)
{
    fprintf(cell, "%016" PRIx64, number_of(field));
}

static void print_spans(struct field field, FILE *cell)
{
    Pb__SpanInfo *const *spans = field.value;
    for (size_t i = 0; i < field.count; i++)
        fprintf(cell, "%s%s[%" PRIu64 ", %" PRIu64 "]", i ? " " : "", spans[i]->buffer, spans[i]->offset,
                spans[i]->length);
}

const struct format_info formats[] = {
    [FORMAT_TEXT] = {encode_text, print_text, false},
    [FORMAT_STATE] = {encode_text, print_text, false},
    [FORMAT_NUMBER] = {encode_number, print_number, true},
    [FORMAT_YES_NO] = {encode_boolean, print_yes_no, false},
    [FORMAT_BYTES] = {encode_number, print_bytes, true},
    [FORMAT_THRESHOLD] = {encode_number, print_threshold, true},
    [FORMAT_RATE] = {encode_number, print_rate, true},
    [FORMAT_PER_SECOND] = {encode_real, print_per_second, true},
    [FORMAT_BYTES_PER_SECOND] = {encode_real, print_bytes_per_second, true},
    [FORMAT_PERCENT] = {encode_number, print_percent, true},
    [FORMAT_SECONDS] = {encode_real, print_seconds, true},
    [FORMAT_NANOSECONDS] = {encode_number, print_nanoseconds, true},
    [FORMAT_MILLISECONDS] = {encode_number, print_milliseconds, true},
    [FORMAT_FINE_MILLISECONDS] = {encode_number, print_fine_milliseconds, true},
    [FORMAT_USER] = {encode_number, print_user, false},
    [FORMAT_RANGES] = {encode_ranges, print_ranges, false},
    [FORMAT_ID] = {encode_id, print_id, false},
    [FORMAT_SPAN] = {encode_span, print_spans, false},
    [FORMAT_SPANS] = {encode_spans, print_spans, false},
};
