/* Reads colld.conf: first gathers what it says of each key, then parses that or the key's default. */
#include "daemon/config/config.h"

#include <ini.h>
#include <string.h>

#include "daemon/config/guess.h"
#include "daemon/config/keys.h"
#include "daemon/config/refusal.h"

#define LINE_BYTES (NODES_MAX * (NODE_NAME_BYTES + 2)) /* for the longest list of nodes */
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0" /* comes with text pasted from a web page */
#define SEE_DEFAULTS "\"colld --config /dev/null --check-config\" lists those of this version"

struct setting {
    char *text; /* NULL if the file does not have the key */
    unsigned line;
};

struct reader {
    const char *path;
    FILE *file;
    unsigned line;
    const char *section; /* as config_keys spells it */
    int status;
    char reason[CONFIG_ERROR_BYTES];
    struct setting settings[]; /* one for each of config_keys */
};

static void reader_free(struct reader *reader)
{
    for (size_t i = 0; i < config_key_count; i++)
        free(reader->settings[i].text);
    if (reader->file)
        fclose(reader->file);
    free(reader);
}
DEFINE_CLEANUP(struct reader *, reader_free)

static int enter_section(struct reader *reader, const char *heading)
{
    char name[64], next;
    int end = 0;
    if (sscanf(heading, "[ %63[^] \t\n] ]%n", name, &end) != 1 || !end ||
        (sscanf(heading + end, " %c", &next) == 1 && !strchr("#;", next)))
        return REFUSE(reader->reason, "a section starts with its name on a line of its own, as in [cluster]");

    struct guess guess = {.typed = name};
    for (size_t i = 0; i < config_key_count; i++)
        guess_consider(&guess, config_keys[i].section);
    if (!guess.word)
        return REFUSE(reader->reason, "unknown section [%s]; " SEE_DEFAULTS, name);
    if (guess.distance)
        return REFUSE(reader->reason, "unknown section [%s]; did you mean [%s]?", name, guess.word);
    reader->section = guess.word;
    return 0;
}

/* A NUL, as in UTF-16, would hide the rest of the line, and a lone CR could hide it in a comment. */
static bool is_one_line(const char *line, FILE *file)
{
    const char *end = line + strcspn(line, "\r\n");
    end += strspn(end, "\r");
    return *end ? *end == '\n' : feof(file);
}

/* inih's source of lines. It sees to headings too, since inih says nothing of a section without keys, and
 * drops whatever follows the bracket. */
static char *next_line(char *line, int size, void *context)
{
    struct reader *reader = context;
    if (reader->status < 0 || !fgets(line, size, reader->file))
        return NULL;

    reader->line++;
    for (char *space = line; (space = strstr(space, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));

    const char *start = line + strspn(line, BYTE_ORDER_MARK " \t");
    if (!is_one_line(line, reader->file))
        reader->status = REFUSE(reader->reason, "not a line of text; save the file as UTF-8 with LF or CRLF");
    else if (*start == '[')
        reader->status = enter_section(reader, start);
    return reader->status < 0 ? NULL : line;
}

/* Returns the key's index in config_keys. */
static int find_key(struct reader *reader, const char *name)
{
    struct guess guess = {.typed = name};
    int best = -1;
    for (size_t i = 0; i < config_key_count; i++)
        if (guess_consider(&guess, config_keys[i].name))
            best = (int)i;
    if (best < 0)
        return REFUSE(reader->reason, "unknown key \"%.64s\"; " SEE_DEFAULTS, name);

    const struct key *key = &config_keys[best];
    if (!reader->section || strcmp(reader->section, key->section) != 0)
        return REFUSE(reader->reason, "\"%s\" does not belong here; did you mean \"%s\" in [%s]?", name,
                      key->name, key->section);
    if (guess.distance)
        return REFUSE(reader->reason, "unknown key \"%s\" in [%s]; did you mean \"%s\"?", name, key->section,
                      key->name);
    return best;
}

static char *copy_unquoted(const char *text)
{
    const size_t length = strlen(text);
    const bool quoted = length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0];
    return quoted ? strndup(text + 1, length - 2) : strdup(text);
}

static int note_setting(struct reader *reader, const char *name, const char *text)
{
    const int index = find_key(reader, name);
    if (index < 0)
        return index;

    struct setting *setting = &reader->settings[index];
    if (setting->text)
        return REFUSE(reader->reason, "\"%s\" is already set on line %u; keep one of the two", name,
                      setting->line);
    *setting = (struct setting){.text = copy_unquoted(text), .line = reader->line};
    return setting->text ? 0 : refuse_for_memory(reader->reason);
}

static int on_setting(void *context, UNUSED const char *section, const char *name, const char *text)
{
    struct reader *reader = context;
    reader->status = note_setting(reader, name, text);
    return reader->status == 0;
}

static int gather_settings(struct reader *reader)
{
    static char comment_prefixes[] = "#;";
    ini_inline_comment_prefixes = comment_prefixes;
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    ini_use_stack = false;
    ini_initial_alloc = ini_max_line = LINE_BYTES;

    const int bad_line = ini_parse_stream(next_line, reader, on_setting, reader);
    if (reader->status < 0)
        return reader->status;
    if (bad_line > 0)
        return REFUSE(reader->reason, "expected \"key = value\" on one line, a [section] or a # comment");
    if (bad_line < 0)
        return refuse_for_memory(reader->reason);
    return ferror(reader->file) ? REFUSE(reader->reason, "%m") : 0;
}

/* A default fails only by clashing with an earlier key, whose line reader->line then still holds. */
static int parse_settings(struct reader *reader, struct config *config)
{
    for (size_t i = 0; i < config_key_count; i++) {
        const struct key *key = &config_keys[i];
        const struct setting *setting = &reader->settings[i];
        char cause[CONFIG_ERROR_BYTES];
        struct value value = {.text = key->preset, .file = reader->path, .error = cause};
        if (setting->text) {
            value.text = setting->text;
            reader->line = setting->line;
        }

        const int r = key->parse(config, &value);
        if (r < 0) {
            snprintf(reader->reason, sizeof(reader->reason), "%s: %s", key->name, cause);
            return r;
        }
    }
    return 0;
}

int config_load(const char *path, struct config **out, char error[CONFIG_ERROR_BYTES])
{
    CLEANUP(config_free) struct config *config = calloc(1, sizeof(*config));
    CLEANUP(reader_free)
    struct reader *reader = calloc(1, sizeof(*reader) + config_key_count * sizeof(struct setting));
    if (!config || !reader)
        return refuse_for_memory(error);

    config->tuning = (Pb__Tuning)PB__TUNING__INIT;
    config->tuning.latency = 15000;
    config->tuning.overhead = 4000;
    config->tuning.bandwidth = 1250000000;
    config->tuning.memory_bandwidth = 8000000000;
    reader->path = path ? path : CONFIG_DEFAULT_PATH;
    reader->file = fopen(reader->path, "re");
    if (!reader->file && (path || errno != ENOENT))
        return REFUSE(error, "%s: %m", reader->path);

    int r = reader->file ? gather_settings(reader) : 0;
    if (r == 0)
        r = parse_settings(reader, config);
    if (r == 0)
        *out = TAKE(config);
    else if (reader->line)
        snprintf(error, CONFIG_ERROR_BYTES, "%s:%u: %s", reader->path, reader->line, reader->reason);
    else
        snprintf(error, CONFIG_ERROR_BYTES, "%s: %s", reader->path, reader->reason);
    return r;
}

void config_free(struct config *config)
{
    if (!config)
        return;

    for (uint32_t i = 0; i < config->node_count; i++) {
        free(config->nodes[i].name);
        free(config->nodes[i].host);
    }
    free(config->nodes);
    free(config->key_file);
    free(config);
}

void config_print(const struct config *config, FILE *file)
{
    for (size_t i = 0; i < config_key_count; i++) {
        const struct key *key = &config_keys[i];
        if (i == 0 || strcmp(key->section, config_keys[i - 1].section) != 0)
            fprintf(file, "%s[%s]\n", i ? "\n" : "", key->section);
        fprintf(file, "%s = ", key->name);
        key->print(config, file);
        fputc('\n', file);
    }
}
