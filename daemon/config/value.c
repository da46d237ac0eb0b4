/* Parsers for the value types that several sections share. */
#include "daemon/config/value.h"

#include <strings.h>

#include "daemon/config/error.h"
#include "proto/base/quantity.h"

bool value_is(const struct value *value, const char *word)
{
    return strcasecmp(value->text, word) == 0;
}

int value_boolean(const struct value *value, bool *flag)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < LENGTH(words); i++) {
        if (value_is(value, words[i])) {
            *flag = i % 2;
            return 0;
        }
    }
    return REFUSE(value->error, "\"%s\" is neither yes nor no", value->text);
}

int value_number(const struct value *value, const char *what, uint32_t low, uint32_t high, uint32_t *number)
{
    long parsed;
    if (parse_integer(value->text, low, high, &parsed) < 0)
        return REFUSE(value->error, "\"%s\" is not %s from %u to %u", value->text, what, low, high);
    *number = (uint32_t)parsed;
    return 0;
}

int value_duration(const struct value *value, int64_t *nanoseconds)
{
    if (parse_duration(value->text, nanoseconds) < 0 || *nanoseconds < TIMEOUT_MIN)
        return REFUSE(value->error, "\"%s\" is not a duration of 100ms or more, such as 30s", value->text);
    *nanoseconds -= *nanoseconds % MILLISECOND;
    return 0;
}

int value_timeout(const struct value *value, int64_t *nanoseconds)
{
    int64_t timeout = 0;
    if (!value_is(value, "never") && (parse_duration(value->text, &timeout) < 0 || timeout < TIMEOUT_MIN))
        return REFUSE(value->error,
                      "\"%s\" is neither a duration of 100ms or more, such as 5min, nor \"never\"",
                      value->text);
    *nanoseconds = timeout;
    return 0;
}

void timeout_print(int64_t nanoseconds, FILE *file)
{
    char text[QUANTITY_BYTES];
    fputs(nanoseconds ? format_duration(nanoseconds, text) : "never", file);
}
