/* The daemon's log: the journal under systemd, and standard error elsewhere. */
#pragma once

#include <syslog.h>

#include "proto/base/base.h"

/* `name` is error, warning, info or debug. Returns 0 or -EINVAL. */
int log_set_level(const char *name);
/* colld.conf's level, which holds unless one has been set. */
void log_suggest_level(int priority);

/* Lines on standard error start with this, since several daemons may share it. The journal has it as
 * COLLD_NODE. Borrows `node`. */
void log_set_node(const char *node);

PRINTF(2) void log_line(int priority, const char *format, ...);
/* The same for a line about a group, which the journal then finds by COLLD_GROUP and COLLD_UID. */
PRINTF(4) void log_group(int priority, const char *name, uint32_t uid, const char *format, ...);

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
