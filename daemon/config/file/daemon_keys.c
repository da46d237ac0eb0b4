/* The keys of [daemon]. */
#include <string.h>

#include "daemon/config/error.h"
#include "daemon/config/file/keys.h"
#include "daemon/config/passwd.h"
#include "daemon/util/log_level.h"
#include "proto/base/quantity.h"

#define CPU_MAX 8191 /* Linux supports no more */

/* Reads "3" or "4-7" from the start of `text`. Returns the number of bytes read, or 0 if it is invalid. */
static int scan_cpus(const char *text, long *first, long *last)
{
    char low[8], high[8];
    int length = 0;
    const int ends = sscanf(text, "%7[0-9]%n - %7[0-9]%n", low, &length, high, &length);
    if (ends < 1 || parse_integer(low, 0, CPU_MAX, first) < 0 ||
        parse_integer(ends == 2 ? high : low, *first, CPU_MAX, last) < 0)
        return 0;
    return length;
}

/* The dash of "8 - 10" is a word of its own. */
static enum word_kind classify_cpus(const char *word)
{
    return word[strspn(word, "0123456789-")] ? WORD_OTHER : WORD_ITEM;
}

static int parse_cpus(struct config *config, const struct value *value)
{
    size_t count = 0;
    for (const char *rest = value->text; *(rest += strspn(rest, LIST_SEPARATORS));) {
        long first, last;
        const int length = scan_cpus(rest, &first, &last);
        if (!length)
            return REFUSE(value->error, "\"%s\" is not no, auto or a list of CPUs, such as 3, 8-10",
                          value->text);
        for (long cpu = first; cpu <= last; cpu++, count++)
            if (count < WORKERS_MAX)
                config->pin_cpus[count] = (int)cpu;
        rest += length;
    }
    if (count != config->workers)
        return REFUSE(value->error, "\"%s\" is %zu CPU%s, but workers = %u; list one CPU for each worker",
                      value->text, count, count == 1 ? "" : "s", config->workers);
    config->pin = PIN_LISTED;
    return 0;
}

static int parse_pin(struct config *config, const struct value *value)
{
    /* For this key, 0 and 1 are CPU numbers rather than booleans. */
    bool pinned = true;
    if (!value_is(value, "auto") && (strpbrk(value->text, "01") || value_boolean(value, &pinned) < 0))
        return parse_cpus(config, value);
    config->pin = pinned ? PIN_AUTO : PIN_NO;
    return 0;
}

static void print_pin(const struct config *config, FILE *file)
{
    if (config->pin != PIN_LISTED) {
        fputs(config->pin == PIN_AUTO ? "auto" : "no", file);
        return;
    }
    for (uint32_t i = 0; i < config->workers; i++)
        fprintf(file, "%s%d", i ? ", " : "", config->pin_cpus[i]);
}

static int parse_admin_group(struct config *config, const struct value *value)
{
    config->admin_group = (gid_t)-1;
    if (!value->text[0] || value_is(value, "none"))
        return 0;

    config->admin_group_name = strdup(value->text);
    if (!config->admin_group_name)
        return refuse_for_memory(value->error);
    return gid_find(value->text, &config->admin_group, value->error);
}

static void print_admin_group(const struct config *config, FILE *file)
{
    fputs(config->admin_group_name ? config->admin_group_name : "none", file);
}

static int parse_log_level(struct config *config, const struct value *value)
{
    config->log_level = log_level_find(value->text);
    return config->log_level >= 0
               ? 0
               : REFUSE(value->error, "\"%s\" is not error, warning, info or debug", value->text);
}

static void print_log_level(const struct config *config, FILE *file)
{
    fputs(log_level_names[config->log_level], file);
}

const struct section daemon_section = {
    .name = "daemon",
    .heading = "[daemon]",
    {
        {"workers", "1", NUMBER(struct config, workers, "a number of threads", 1, WORKERS_MAX)},
        {"pin", "no", parse_pin, print_pin, .classify = classify_cpus},
        {"lending", "yes", FIELD(KEY_BOOLEAN, lending)},
        {"admin_group", "none", parse_admin_group, .print = print_admin_group},
        {"stall_report", "30s", FIELD(KEY_TIMEOUT, stall_report)},
        {"log_level", "info", parse_log_level, .print = print_log_level},
        {"drain_timeout", .is_ignored = true},
    },
};
