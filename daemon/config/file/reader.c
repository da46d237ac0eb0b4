/* Collects the text of each key in colld.conf, using inih. */
#include "daemon/config/file/reader.h"

#include <ctype.h>
#include <ini.h>
#include <string.h>

#include "daemon/config/error.h"
#include "daemon/util/text.h"

#define LINE_BYTES (NODES_MAX * (NODE_NAME_BYTES + 2)) /* for the longest list of nodes */
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0" /* comes with text pasted from a web page */
#define BLANKS " \t"

struct reader *reader_new(void)
{
    struct reader *reader = calloc(1, sizeof(*reader));
    for (size_t i = 0; reader && i < FIXED_SECTIONS; i++)
        reader->sections[reader->section_count++].section = sections[i];
    return reader;
}

void reader_free(struct reader *reader)
{
    if (!reader)
        return;

    for (size_t i = 0; i < reader->section_count; i++) {
        for (size_t key = 0; key < SECTION_KEYS_MAX; key++) {
            free(reader->sections[i].settings[key].text);
            free(reader->sections[i].settings[key].comment);
        }
    }
    free(reader->comment);
    free(reader);
}

/* Strips blanks and matching quotes from both ends of `text`, in place. */
static char *trim(char *text)
{
    for (size_t length; (length = strlen(text += strspn(text, BLANKS))) > 0; text[length - 1] = '\0') {
        if (length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0])
            text[0] = ' ';
        else if (!strchr(BLANKS, text[length - 1]))
            break;
    }
    return text;
}

static int enter_named(struct reader *reader, const struct section *section, const char *name)
{
    if (strlen(name) >= RULE_NAME_BYTES || !text_is_plain(name))
        return REFUSE(reader->reason, "a %s's name is at most %d bytes of UTF-8, with no control characters",
                      section->name, RULE_NAME_BYTES - 1);

    reader->current = &reader->sections[reader->section_count++];
    *reader->current = (struct raw_section){section, .line = reader->line};
    memcpy(reader->current->name, name, strlen(name));
    return 0;
}

static int enter_rule(struct reader *reader, const char *name)
{
    if (!*name)
        return REFUSE(reader->reason, "a rule needs a name, as in [rule large allreduce]");
    for (size_t i = FIXED_SECTIONS; i < reader->section_count; i++)
        if (reader->sections[i].section == &rule_section && strcasecmp(reader->sections[i].name, name) == 0)
            return REFUSE(reader->reason, "[rule %s] is already on line %u; rename or remove one of the two",
                          name, reader->sections[i].line);
    if (reader->rule_count++ == RULES_MAX)
        return REFUSE(reader->reason, "there may be at most %d rules", RULES_MAX);
    return enter_named(reader, &rule_section, name);
}

static int enter_user(struct reader *reader, const char *name)
{
    if (!*name)
        return REFUSE(reader->reason, "say which user, by login name or uid, as in [user alice]");
    if (reader->user_count++ == USERS_MAX)
        return REFUSE(reader->reason, "at most %d users may have a section", USERS_MAX);
    return enter_named(reader, &user_section, name);
}

static int enter_section(struct reader *reader, char *heading)
{
    char *after = heading + 1, *inside = trim(strsep(&after, "]")), next;
    if (!after || !*inside || (sscanf(after, " %c", &next) == 1 && !strchr(COMMENT_PREFIXES, next)))
        return REFUSE(reader->reason, "a section starts with its name on a line of its own, as in [cluster]");

    const int index = section_find(strsep(&inside, BLANKS), reader->reason);
    if (index < 0)
        return index;
    if (sections[index] == &rule_section)
        return enter_rule(reader, inside ? trim(inside) : "");
    if (sections[index] == &user_section)
        return enter_user(reader, inside ? trim(inside) : "");
    if (inside)
        return REFUSE(reader->reason, "only a rule or a user has a name; write %s", sections[index]->heading);
    reader->current = &reader->sections[index];
    return 0;
}

/* Returns false for a line with a NUL (as in UTF-16) or a lone CR. A NUL would hide the rest of the line,
 * and a lone CR could make the next line part of a comment. */
static bool is_one_line(const char *line, FILE *file)
{
    const char *end = line + strcspn(line, "\r\n");
    end += strspn(end, "\r");
    return *end ? *end == '\n' : feof(file);
}

/* Saves the trailing comment of `line`, before inih strips it. */
static int keep_comment(struct reader *reader, const char *line)
{
    free(TAKE(reader->comment));
    for (const char *at = line; *at; at++) {
        if (at > line && strchr(COMMENT_PREFIXES, *at) && isspace((unsigned char)at[-1])) {
            reader->comment = strndup(at, strcspn(at, "\r\n"));
            return reader->comment ? 0 : refuse_for_memory(reader->reason);
        }
    }
    return 0;
}

/* The line reader for inih. It handles section headings itself, because inih does not report a section
 * without keys, and ignores text after the closing bracket. */
static char *next_line(char *line, int size, void *context)
{
    struct reader *reader = context;
    if (reader->status < 0 || !fgets(line, size, reader->file))
        return NULL;

    reader->line++;
    for (char *space = line; (space = strstr(space, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));

    char *start = line + strspn(line, BYTE_ORDER_MARK " \t");
    if (!is_one_line(line, reader->file))
        reader->status = REFUSE(reader->reason, "not a line of text; save the file as UTF-8 with LF or CRLF");
    else if (*start == '[')
        reader->status = enter_section(reader, start);
    else
        reader->status = keep_comment(reader, start);
    if (*start == '[')
        line[0] = '\0';
    return reader->status < 0 ? NULL : line;
}

static int note_setting(struct reader *reader, const char *name, const char *text)
{
    const int index = key_find(reader->current ? reader->current->section : NULL, name, reader->reason);
    if (index < 0)
        return index;

    struct setting *setting = &reader->current->settings[index];
    if (setting->text)
        return REFUSE(reader->reason, "\"%s\" is already set on line %u; keep one of the two", name,
                      setting->line);
    CLEANUP(free) char *copy = strdup(text);
    *setting = (struct setting){copy ? strdup(trim(copy)) : NULL, TAKE(reader->comment), reader->line};
    return setting->text ? 0 : refuse_for_memory(reader->reason);
}

static int on_setting(void *context, UNUSED const char *section, const char *name, const char *text)
{
    struct reader *reader = context;
    reader->status = note_setting(reader, name, text);
    return reader->status == 0;
}

int reader_gather(struct reader *reader, FILE *file)
{
    static char comment_prefixes[] = COMMENT_PREFIXES;
    ini_inline_comment_prefixes = comment_prefixes;
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    ini_use_stack = false;
    ini_initial_alloc = ini_max_line = LINE_BYTES;

    reader->file = file;
    const int bad_line = ini_parse_stream(next_line, reader, on_setting, reader);
    if (reader->status < 0)
        return reader->status;
    if (bad_line > 0)
        return REFUSE(reader->reason, "expected \"key = value\" on one line, a [section] or a # comment");
    if (bad_line < 0)
        return refuse_for_memory(reader->reason);
    return ferror(reader->file) ? REFUSE(reader->reason, "%m") : 0;
}
