/* Telling the author of a configuration what is wrong with it. */
#pragma once

#include <errno.h>
#include <string.h>

#include "daemon/config/config.h"

/* Writes the reason, and gives -EINVAL. */
#define REFUSE(error, ...) (snprintf(error, CONFIG_ERROR_BYTES, __VA_ARGS__), -EINVAL)

static inline int refuse_for_memory(char error[CONFIG_ERROR_BYTES])
{
    snprintf(error, CONFIG_ERROR_BYTES, "out of memory");
    return -ENOMEM;
}

/* Adds to a list of the things that could have been written. */
static inline void list_append(char list[CONFIG_ERROR_BYTES], const char *item)
{
    const size_t length = strlen(list);
    snprintf(list + length, CONFIG_ERROR_BYTES - length, "%s%s", length ? ", " : "", item);
}
