/* The daemon's log: the journal under systemd, and standard error elsewhere. */
#pragma once

#include <syslog.h>

#include "proto/base/base.h"

/* `name` is error, warning, info or debug. Returns 0 or -EINVAL. */
int log_set_level(const char *name);
/* colld.conf's level, which holds unless one has been set. */
void log_suggest_level(int priority);

/* Lines on standard error start with this, since several daemons may share it. Borrows `node`. */
void log_set_node(const char *node);

PRINTF(2) void log_line(int priority, const char *format, ...);

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_line(LOG_DEBUG, __VA_ARGS__)
