/* A key's value, and the kinds of value that several sections have. */
#pragma once

#include "daemon/config/config.h"
#include "proto/base/clock.h"

#define TIMEOUT_MIN (100 * MILLISECOND)

struct value {
    const char *text; /* without comment or quotes */
    const char *file; /* the one it was written in */
    char *error; /* CONFIG_ERROR_BYTES, for the reason to refuse it */
};

/* In any letter case. */
bool value_is(const struct value *value, const char *word);

int value_boolean(const struct value *value, bool *flag);

/* `what` completes "is not ...", as "a port" does. */
int value_number(const struct value *value, const char *what, uint32_t low, uint32_t high, uint32_t *number);

/* At least TIMEOUT_MIN. */
int value_duration(const struct value *value, int64_t *nanoseconds);
/* The same, or "never", which is 0. */
int value_timeout(const struct value *value, int64_t *nanoseconds);
void timeout_print(int64_t nanoseconds, FILE *file);
