/* The daemon's log: the journal under systemd, and standard error elsewhere. */
#include "daemon/util/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* The source location would always be this file, so leave it out. */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "daemon/util/log_level.h"

static _Atomic int level = LOG_INFO;
static bool level_is_fixed;
static const char *node_name;

int log_set_level(const char *name)
{
    const int priority = log_level_find(name);
    if (priority < 0)
        return -EINVAL;
    level = priority;
    level_is_fixed = true;
    return 0;
}

void log_suggest_level(int priority)
{
    if (!level_is_fixed)
        level = priority;
}

void log_set_node(const char *node)
{
    node_name = node;
}

/* The variable alone is not enough: a process started from a service's shell inherits it. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat file;
    char own[48];
    if (!stream || fstat(STDERR_FILENO, &file) < 0)
        return false;
    snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    return strcmp(stream, own) == 0;
}

__attribute__((format(printf, 3, 0))) static void write_line(int priority, const struct log_subject *subject,
                                                             const char *format, va_list arguments)
{
    if (priority > level)
        return;

    char text[2048];
    vsnprintf(text, sizeof(text), format, arguments);

    /* The process may exit right after an error. The journal can then identify its unit only if the line
     * came through standard error. In sd_journal_send, the first NULL ends the list of fields; no group is
     * logged before the node name is set. */
    const bool to_journal = stderr_is_journal();
    if (to_journal && priority == LOG_ERR)
        fprintf(stderr, "<%d>%s\n", priority, text);
    else if (to_journal)
        sd_journal_send("MESSAGE=%s", text, "PRIORITY=%d", priority, node_name ? "COLLD_NODE=%s" : NULL,
                        node_name, subject->name ? "COLLD_GROUP=%s" : NULL, subject->name, "COLLD_UID=%u",
                        subject->uid, subject->slurm_job ? "COLLD_SLURM_JOB=%u" : NULL, subject->slurm_job,
                        NULL);
    else if (node_name)
        fprintf(stderr, "colld %s: %s: %s\n", node_name, log_level_names[priority], text);
    else
        fprintf(stderr, "colld: %s\n", text);
}

void log_line(int priority, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(priority, &(struct log_subject){0}, format, arguments);
    va_end(arguments);
}

void log_group(int priority, const char *name, uint32_t uid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(priority, &(struct log_subject){name, uid, 0}, format, arguments);
    va_end(arguments);
}

PRINTF(3)
static void log_with_subject(int priority, const struct log_subject *subject, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(priority, subject, format, arguments);
    va_end(arguments);
}

void log_about(int priority, const char *kind, const struct log_subject *subject, const char *what)
{
    char slurm_job[32] = "";
    if (subject->slurm_job)
        snprintf(slurm_job, sizeof(slurm_job), " (Slurm job %u)", subject->slurm_job);
    log_with_subject(priority, subject, "%s \"%s\" of user %u%s: %s", kind, subject->name, subject->uid,
                     slurm_job, what);
}
