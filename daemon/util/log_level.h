/* The names of the log's levels. */
#pragma once

#include <strings.h>
#include <syslog.h>

#include "proto/base/base.h"

static const char *const log_level_names[] = {
    [LOG_ERR] = "error",
    [LOG_WARNING] = "warning",
    [LOG_INFO] = "info",
    [LOG_DEBUG] = "debug",
};

/* Returns the syslog priority with this name, ignoring case, or -1. */
static inline int log_level_find(const char *name)
{
    for (int priority = 0; priority < (int)LENGTH(log_level_names); priority++)
        if (log_level_names[priority] && strcasecmp(name, log_level_names[priority]) == 0)
            return priority;
    return -1;
}
