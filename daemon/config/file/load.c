/* Loads colld.conf in two passes: collects the text of each key, then parses that or the key's default. */
#include "daemon/config/file/load.h"

#include <string.h>

#include "daemon/config/error.h"
#include "daemon/config/file/reader.h"
#include "daemon/config/file/rules.h"
#include "daemon/config/file/user_limits.h"
#include "proto/base/utf8.h"

#define EXCERPT_BYTES 100
/* The arguments of "%.*s%s". */
#define EXCERPT(text) utf8_prefix(text, EXCERPT_BYTES), (text), strlen(text) > EXCERPT_BYTES ? "..." : ""

DEFINE_CLEANUP(FILE *, fclose)

static bool is_cut_by_comment(const struct key *key, const struct setting *setting)
{
    return key->classify && setting->text && setting->comment &&
           list_may_continue(setting->text, setting->comment, key->classify);
}

/* This is a warning rather than an error: the comment may be intended, and a file that loaded before must
 * still load. */
static int warn_of_comment(struct reader *reader, const struct key *key, const struct setting *setting,
                           const char *path, struct config *config)
{
    char **warnings = reallocarray(config->warnings, config->warning_count + 1, sizeof(*warnings));
    if (!warnings)
        return refuse_for_memory(reader->reason);
    config->warnings = warnings;

    if (asprintf(
            &warnings[config->warning_count],
            "%s:%u: %s is only \"%.*s%s\", since \"%.*s%s\" is a comment; if that is more of the list, separate "
            "the items with commas, and if not, move it to a line of its own",
            path, setting->line, key->name, EXCERPT(setting->text), EXCERPT(setting->comment)) < 0)
        return refuse_for_memory(reader->reason);
    config->warning_count++;
    return 0;
}

/* Returns a hint to append to the error message about a value, or "". */
static const char *advise_on_separators(const struct key *key, const struct setting *setting)
{
    if (key->classify && setting->text &&
        (strpbrk(setting->text, COMMENT_PREFIXES) || is_cut_by_comment(key, setting)))
        return " (commas separate the items of a list, and \";\" or \"#\" after a space starts a comment)";
    return "";
}

/* A default can fail only by conflicting with an earlier key. reader->line then still has that key's line. */
static int parse_keys(struct reader *reader, const struct raw_section *raw, const char *path,
                      struct config *config)
{
    for (size_t i = 0; raw->section->keys[i].name; i++) {
        const struct key *key = &raw->section->keys[i];
        const struct setting *setting = &raw->settings[i];
        char cause[CONFIG_ERROR_BYTES];
        struct value value = {.text = key->default_text, .file = path, .error = cause};
        if (setting->text) {
            value.text = setting->text;
            reader->line = setting->line;
        }

        const int r = value.text && !key->is_ignored ? key_parse(raw->section, key, config, &value) : 0;
        if (r < 0) {
            snprintf(reader->reason, sizeof(reader->reason), "%s: %s%s", key->name, cause,
                     advise_on_separators(key, setting));
            return r;
        }
        if (is_cut_by_comment(key, setting) && warn_of_comment(reader, key, setting, path, config) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int parse_section(struct reader *reader, const struct raw_section *raw, const char *path,
                         struct config *config)
{
    int r = 0;
    if (raw->section == &rule_section) {
        r = rule_add(&config->tuning, raw->name, reader->reason);
    } else if (raw->section == &user_section) {
        reader->line = raw->line;
        r = user_add(config, raw->name, reader->reason);
    }
    r = r ?: parse_keys(reader, raw, path, config);
    if (r < 0 || raw->section != &rule_section)
        return r;

    reader->line = raw->line;
    return rule_finish(&config->tuning, reader->reason);
}

int config_load(const char *path, struct config **out, char error[CONFIG_ERROR_BYTES])
{
    CLEANUP(config_free) struct config *config = calloc(1, sizeof(*config));
    CLEANUP(reader_free) struct reader *reader = reader_new();
    if (!config || !reader)
        return refuse_for_memory(error);
    pb__tuning__init(&config->tuning);
    config->limits.weight = 1;

    if (path && !(config->path = strdup(path)))
        return refuse_for_memory(error);
    const bool optional = !path;
    path = path ? path : CONFIG_DEFAULT_PATH;
    CLEANUP(fclose) FILE *file = fopen(path, "re");
    if (!file && !(optional && errno == ENOENT))
        return REFUSE(error, "%s: %m", path);

    int r = file ? reader_gather(reader, file) : 0;
    for (size_t i = 0; r == 0 && i < reader->section_count; i++)
        r = parse_section(reader, &reader->sections[i], path, config);
    if (r == 0)
        *out = TAKE(config);
    else if (reader->line)
        snprintf(error, CONFIG_ERROR_BYTES, "%s:%u: %s", path, reader->line, reader->reason);
    else
        snprintf(error, CONFIG_ERROR_BYTES, "%s: %s", path, reader->reason);
    return r;
}

void config_print(const struct config *config, FILE *file)
{
    for (size_t i = 0; i < FIXED_SECTIONS; i++) {
        fprintf(file, "%s%s\n", i ? "\n" : "", sections[i]->heading);
        for (const struct key *key = sections[i]->keys; key->name; key++) {
            if (key->is_ignored)
                continue;
            fprintf(file, "%s%s = ", key->is_derived && key->is_derived(config) ? "# " : "", key->name);
            key_print(key, config, file);
            fputc('\n', file);
        }
    }
    for (uint32_t i = 0; i < config->user_count; i++) {
        fputc('\n', file);
        user_print(&config->users[i], file);
    }
    for (size_t i = 0; i < config->tuning.n_rules; i++) {
        fputc('\n', file);
        rule_print(config->tuning.rules[i], file);
    }
}
