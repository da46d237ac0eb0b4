/* A key's value, and parsers for the value types that several sections share. Each parser returns 0, or
 * -EINVAL with value->error set. */
#pragma once

#include "daemon/config/config.h"
#include "proto/base/clock.h"

#define TIMEOUT_MIN (100 * MILLISECOND)

struct value {
    const char *text; /* without comment or quotes */
    const char *file; /* the path of the file that it came from */
    char *error; /* a buffer of CONFIG_ERROR_BYTES for the error message */
};

/* Returns true if the value is `word`, ignoring case. */
bool value_is(const struct value *value, const char *word);

/* Parses yes/no, true/false, on/off or 1/0. */
int value_boolean(const struct value *value, bool *flag);

/* Parses an integer from `low` to `high` inclusive. `what` names it in the error message, as in "a port". */
int value_number(const struct value *value, const char *what, uint32_t low, uint32_t high, uint32_t *number);

/* Parses a duration of at least TIMEOUT_MIN, and rounds it down to milliseconds. */
int value_duration(const struct value *value, int64_t *nanoseconds);

/* Parses a duration of at least TIMEOUT_MIN, or "never", which gives 0. */
int value_timeout(const struct value *value, int64_t *nanoseconds);

/* Parses the time that one message takes: a duration of at most 1s, with its unit. */
int value_delay(const struct value *value, uint64_t *nanoseconds);

/* Parses a rate above zero, into bytes per second. */
int value_rate(const struct value *value, uint64_t *rate);
