/* The daemon's log: the journal under systemd, and standard error elsewhere. */
#include "daemon/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

static const char *const level_names[] = {
    [LOG_ERR] = "error",
    [LOG_WARNING] = "warning",
    [LOG_INFO] = "info",
    [LOG_DEBUG] = "debug",
};

static int level = LOG_INFO;
static const char *node_name;

int log_set_level(const char *name)
{
    for (int priority = 0; priority < (int)LENGTH(level_names); priority++) {
        if (level_names[priority] && strcmp(name, level_names[priority]) == 0) {
            level = priority;
            return 0;
        }
    }
    return -EINVAL;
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

void log_line(int priority, const char *format, ...)
{
    if (priority > level)
        return;

    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    if (stderr_is_journal())
        sd_journal_send("MESSAGE=%s", text, "PRIORITY=%d", priority, NULL);
    else if (node_name)
        fprintf(stderr, "colld %s: %s: %s\n", node_name, level_names[priority], text);
    else
        fprintf(stderr, "colld: %s\n", text);
}
