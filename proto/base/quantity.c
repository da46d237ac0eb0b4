/* Parses and formats sizes, durations and rates. */
#include "proto/base/quantity.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "proto/base/base.h"
#include "proto/base/clock.h"

#define DIGITS "0123456789"

struct unit {
    const char *names[5];
    int64_t scale;
};

struct dimension {
    double (*scale_of)(const char *unit); /* or a negative errno */
    const char *printed[12]; /* the first has a scale of 1 */
};

static const struct unit size_units[] = {
    {{"", "b", "byte", "bytes"}, 1}, {{"k", "kb", "kib"}, KIB},        {{"m", "mb", "mib"}, MIB},
    {{"g", "gb", "gib"}, GIB},       {{"t", "tb", "tib"}, 1024 * GIB}, {{NULL}, 0},
};

static const struct unit duration_units[] = {
    {{"ns", "nsec"}, 1},
    {{"us", "usec", "\u00B5s", "\u03BCs"}, MICROSECOND}, /* the micro sign, and mu */
    {{"ms", "msec"}, MILLISECOND},
    {{"", "s", "sec", "second", "seconds"}, SECOND},
    {{"m", "min", "minute", "minutes"}, 60 * SECOND},
    {{"h", "hour", "hours"}, 3600 * SECOND},
    {{NULL}, 0},
};

static const struct unit rate_prefixes[] = {
    {{""}, 1},     {{"k"}, 1000}, {{"m"}, 1000000}, {{"g"}, 1000000000},  {{"t"}, 1000000000000},
    {{"ki"}, KIB}, {{"mi"}, MIB}, {{"gi"}, GIB},    {{"ti"}, 1024 * GIB}, {{NULL}, 0},
};

static double look_up(const struct unit *units, const char *name)
{
    for (const struct unit *unit = units; unit->scale; unit++)
        for (size_t i = 0; i < LENGTH(unit->names) && unit->names[i]; i++)
            if (strcasecmp(name, unit->names[i]) == 0)
                return (double)unit->scale;
    return -EINVAL;
}

static double size_scale(const char *unit)
{
    return look_up(size_units, unit);
}

static double duration_scale(const char *unit)
{
    return look_up(duration_units, unit);
}

/* Removes `ending` from `text`, ignoring case. Returns true if it was there. */
static bool cut_ending(char *text, const char *ending)
{
    const size_t length = strlen(text), cut = strlen(ending);
    if (length < cut || strcasecmp(text + length - cut, ending) != 0)
        return false;
    text[length - cut] = '\0';
    return true;
}

static double rate_scale(const char *unit)
{
    char prefix[16];
    snprintf(prefix, sizeof(prefix), "%s", unit);
    if (!cut_ending(prefix, "/s") && !cut_ending(prefix, "/sec"))
        cut_ending(prefix, "ps");

    /* "b" means bits and "B" bytes, but only if the unit mixes upper and lower case. */
    const bool mixed_case = strpbrk(unit, "KMGTB") && strpbrk(unit, "kmgtibs");
    double bytes = 0;
    if (cut_ending(prefix, "bit") || cut_ending(prefix, "bits"))
        bytes = 1.0 / 8;
    else if (cut_ending(prefix, "byte") || cut_ending(prefix, "bytes"))
        bytes = 1;
    else if (cut_ending(prefix, "b") && mixed_case)
        bytes = strchr(unit, 'B') ? 1 : 1.0 / 8;

    const double scale = look_up(rate_prefixes, prefix);
    if (scale < 0)
        return scale;
    return bytes > 0 ? scale * bytes : -EDOM;
}

static const struct dimension sizes = {size_scale, {"", "K", "M", "G", "T"}};
static const struct dimension durations = {duration_scale, {"ns", "us", "ms", "s", "min", "h"}};
static const struct dimension rates = {
    rate_scale,
    {"B/s", "KiB/s", "MiB/s", "GiB/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s", "kB/s", "MB/s", "GB/s",
     "TB/s"},
};

/* Not strtod, whose decimal point follows the locale of the program that loaded libcolld. */
static int parse_quantity(const char *text, const struct dimension *dimension, uint64_t *value)
{
    const char *point = text + strspn(text, DIGITS);
    const char *end = *point == '.' ? point + 1 + strspn(point + 1, DIGITS) : point;
    if (end - text == (*point == '.'))
        return -EINVAL;
    const double scale = dimension->scale_of(end + strspn(end, " \t"));
    if (scale < 0)
        return (int)scale;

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
    *value = (uint64_t)number;
    return 0;
}

/* With up to three decimals. */
static void format_in_unit(long double number, const char *unit, char text[QUANTITY_BYTES])
{
    const uint64_t thousandths = (uint64_t)(number * 1000 + 0.5L);
    int length =
        snprintf(text, QUANTITY_BYTES, "%" PRIu64 ".%03" PRIu64, thousandths / 1000, thousandths % 1000);
    while (text[length - 1] == '0')
        length--;
    length -= text[length - 1] == '.';
    snprintf(text + length, QUANTITY_BYTES - (size_t)length, "%s", unit);
}

/* Uses the unit that represents the value exactly in the fewest digits. A tie goes to the later unit. */
static const char *format_quantity(uint64_t value, const struct dimension *dimension,
                                   char text[QUANTITY_BYTES])
{
    snprintf(text, QUANTITY_BYTES, "%" PRIu64 "%s", value, dimension->printed[0]);

    for (size_t i = 1; i < LENGTH(dimension->printed) && dimension->printed[i]; i++) {
        const long double number = (long double)value / dimension->scale_of(dimension->printed[i]);
        if (number < 1 || number > 1e15L)
            continue;

        char other[QUANTITY_BYTES];
        uint64_t again = 0;
        format_in_unit(number, dimension->printed[i], other);
        if (strspn(other, DIGITS ".") <= strspn(text, DIGITS ".") &&
            parse_quantity(other, dimension, &again) == 0 && again == value)
            memcpy(text, other, strlen(other) + 1);
    }
    return text;
}

int parse_size(const char *text, uint64_t *bytes)
{
    return parse_quantity(text, &sizes, bytes);
}

int parse_duration(const char *text, int64_t *nanoseconds)
{
    return parse_quantity(text, &durations, (uint64_t *)nanoseconds);
}

int parse_rate(const char *text, uint64_t *bytes_per_second)
{
    return parse_quantity(text, &rates, bytes_per_second);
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

const char *format_size(uint64_t bytes, char text[QUANTITY_BYTES])
{
    return format_quantity(bytes, &sizes, text);
}

const char *format_duration(int64_t nanoseconds, char text[QUANTITY_BYTES])
{
    return format_quantity((uint64_t)nanoseconds, &durations, text);
}

const char *format_rate(uint64_t bytes_per_second, char text[QUANTITY_BYTES])
{
    return format_quantity(bytes_per_second, &rates, text);
}
