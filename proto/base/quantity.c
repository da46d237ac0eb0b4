/* Sizes and durations as people type them. */
#include "proto/base/quantity.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "proto/base/base.h"
#include "proto/base/clock.h"

struct unit {
    const char *names[5];
    int64_t scale;
};

static const struct unit size_units[] = {
    {{"", "b", "byte", "bytes"}, 1}, {{"k", "kb", "kib"}, KIB},        {{"m", "mb", "mib"}, MIB},
    {{"g", "gb", "gib"}, GIB},       {{"t", "tb", "tib"}, 1024 * GIB}, {{NULL}, 0},
};

static const struct unit duration_units[] = {
    {{"us"}, MICROSECOND},
    {{"ms", "msec"}, MILLISECOND},
    {{"", "s", "sec", "second", "seconds"}, SECOND},
    {{"m", "min", "minute", "minutes"}, 60 * SECOND},
    {{"h", "hour", "hours"}, 3600 * SECOND},
    {{NULL}, 0},
};

static int64_t scale_of(const struct unit *units, const char *name)
{
    for (const struct unit *unit = units; unit->scale; unit++)
        for (size_t i = 0; i < LENGTH(unit->names) && unit->names[i]; i++)
            if (strcasecmp(name, unit->names[i]) == 0)
                return unit->scale;
    return 0;
}

/* Not strtod, whose decimal point follows the locale of the program that loaded libcolld. */
static int parse_quantity(const char *text, const struct unit *units, int64_t *value)
{
    const char *const digits = "0123456789";
    const char *point = text + strspn(text, digits);
    const char *end = *point == '.' ? point + 1 + strspn(point + 1, digits) : point;
    const int64_t scale = scale_of(units, end + strspn(end, " \t"));
    if (end - text == (*point == '.') || !scale)
        return -EINVAL;

    long double number = 0, divisor = 1;
    for (const char *digit = text; digit < end; digit++) {
        if (digit != point)
            number = number * 10 + (*digit - '0');
        if (digit > point)
            divisor *= 10;
    }
    number = number * scale / divisor;
    if (!(number < 0x1p62L))
        return -ERANGE;
    *value = (int64_t)number;
    return 0;
}

int parse_size(const char *text, uint64_t *bytes)
{
    int64_t value;
    const int r = parse_quantity(text, size_units, &value);
    if (r == 0)
        *bytes = (uint64_t)value;
    return r;
}

int parse_duration(const char *text, int64_t *nanoseconds)
{
    return parse_quantity(text, duration_units, nanoseconds);
}

int parse_integer(const char *text, long low, long high, long *value)
{
    char *end;
    errno = 0;
    const long number = strtol(text, &end, 10);
    if (end == text || *end)
        return -EINVAL;
    if (errno || number < low || number > high)
        return -ERANGE;
    *value = number;
    return 0;
}
