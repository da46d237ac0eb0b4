/* The fuzzer's bytes, read as a series of choices. */
#include "tests/fuzz/input.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define OPERATIONS_MAX 64

static const uint8_t *next, *end;

void input_open(const uint8_t *bytes, size_t size)
{
    next = bytes;
    end = bytes + size;
}

static uint64_t take(size_t bytes)
{
    uint64_t value = 0;
    for (size_t i = 0; i < bytes && next < end; i++)
        value |= (uint64_t)*next++ << 8 * i;
    return value;
}

uint32_t input_below(size_t count)
{
    return (uint32_t)(take(count <= 1 << 8 ? 1 : count <= 1 << 16 ? 2 : 4) % count);
}

bool input_one_in(uint32_t count)
{
    return input_below(count) == count - 1;
}

uint64_t input_number(void)
{
    const uint64_t form = take(1);
    if (form < 128)
        return form % 4;
    if (form < 208)
        return form % 20;
    if (form < 232)
        return (UINT64_C(1) << input_below(64)) + form % 3 - 1;
    if (form < 240)
        return UINT64_MAX - form % 4;
    return take(form < 248 ? 2 : 8);
}

size_t input_bytes(void *bytes, size_t size)
{
    const size_t wanted = input_below(size + 1), count = MIN(wanted, (size_t)(end - next));
    memcpy(bytes, next, count);
    next += count;
    return count;
}

void input_scribble(void *bytes, size_t size)
{
    static const size_t widths[] = {4, 8, 1, 8};
    const size_t width = INPUT_AMONG(widths);
    if (size < width)
        return;

    uint8_t *word = (uint8_t *)bytes + input_below(size / width) * width;
    uint64_t value = 0;
    memcpy(&value, word, width);
    value = input_one_in(3) ? value + input_below(5) - 2 : input_number();
    memcpy(word, &value, width);
}

void input_run(operation *const *operations, size_t count)
{
    for (int done = 0; done < OPERATIONS_MAX && next < end; done++)
        operations[input_below(count)]();
}

/* On standard output, since the daemons' log is usually thrown away with standard error. */
void finding(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("FINDING: ", stdout);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
    abort();
}
