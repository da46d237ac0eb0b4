/* Helpers that build error messages about the configuration. */
#pragma once

#include <errno.h>
#include <string.h>

#include "daemon/config/config.h"

/* Formats a message into `error`, and evaluates to -EINVAL. */
#define REFUSE(error, ...) (snprintf(error, CONFIG_ERROR_BYTES, __VA_ARGS__), -EINVAL)

/* Writes "out of memory" to `error`, and returns -ENOMEM. */
static inline int refuse_for_memory(char error[CONFIG_ERROR_BYTES])
{
    snprintf(error, CONFIG_ERROR_BYTES, "out of memory");
    return -ENOMEM;
}

/* Appends `item` to a comma-separated list, which is truncated if it is full. */
static inline void list_append(char list[CONFIG_ERROR_BYTES], const char *item)
{
    const size_t length = strlen(list);
    snprintf(list + length, CONFIG_ERROR_BYTES - length, "%s%s", length ? ", " : "", item);
}
