/* The daemon's log: the journal under systemd, and standard error elsewhere. */
#pragma once

#include <syslog.h>

#include "proto/base/base.h"

/* Sets the level, overriding colld.conf. `name` is error, warning, info or debug. Returns 0 or -EINVAL. */
int log_set_level(const char *name);

/* Applies the level from colld.conf, unless log_set_level has set one. */
void log_suggest_level(int priority);

/* Sets the node name that prefixes lines on standard error, which several daemons may share. In the
 * journal it is the field COLLD_NODE. Borrows `node`. */
void log_set_node(const char *node);

/* Logs one line at a syslog priority. Any thread may call it. */
PRINTF(2) void log_line(int priority, const char *format, ...);

/* Like log_line, for a line about a group. Adds the journal fields COLLD_GROUP and COLLD_UID. */
PRINTF(4) void log_group(int priority, const char *name, uint32_t uid, const char *format, ...);

/* A group or a job. */
struct log_subject {
    const char *name;
    uint32_t uid;
    uint32_t slurm_job; /* 0 for none */
};

/* Logs "KIND "NAME" of user 1000 (Slurm job 12): WHAT". Adds the journal fields of log_group, and
 * COLLD_SLURM_JOB. */
void log_about(int priority, const char *kind, const struct log_subject *subject, const char *what);

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
