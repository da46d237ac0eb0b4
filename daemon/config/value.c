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

int value_delay(const struct value *value, uint64_t *nanoseconds)
{
    int64_t delay;
    if (parse_duration(value->text, &delay) < 0)
        return REFUSE(value->error, "\"%s\" is not a duration, such as 15us or 800ns", value->text);
    if (delay && !value->text[strspn(value->text, "0123456789. \t")])
        return REFUSE(value->error, "%s could be seconds or microseconds; add the unit, as in %sus",
                      value->text, value->text);
    if (delay > SECOND)
        return REFUSE(value->error, "%s is more than 1s, which is too long for one message", value->text);
    *nanoseconds = (uint64_t)delay;
    return 0;
}

int value_rate(const struct value *value, uint64_t *rate)
{
    const int r = parse_rate(value->text, rate);
    if (r == -EDOM)
        return REFUSE(value->error, "\"%s\" could be bits or bytes; say which, as in 10Gbit/s or 10GB/s",
                      value->text);
    if (r < 0 || *rate == 0)
        return REFUSE(value->error, "\"%s\" is not a rate above zero, such as 10Gbit/s or 1.2GB/s",
                      value->text);
    return 0;
}
