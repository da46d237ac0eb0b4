/* Reads a cluster's nodes from a file. */
#include "daemon/config/nodes_file.h"

#include <sys/stat.h>
#include <time.h>

#include "daemon/config/error.h"
#include "daemon/config/nodes.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define BLANKS " \t"
/* An MPI machinefile has a number of slots after the colon. */
#define FIRST_UNPRIVILEGED_PORT 1024
#define NO_COLUMN SIZE_MAX
#define SAVE_PLAIN_LIST "save the output of \"sinfo -h -o %%N\""

DEFINE_CLEANUP(FILE *, fclose)

struct header {
    size_t columns;
    size_t list_column; /* NODELIST; NO_COLUMN if the file has had no header */
    size_t count_column; /* NODES, or NO_COLUMN */
    bool has_reservation; /* a column that is usually blank */
};

struct parser {
    struct config *config;
    void *seen; /* for nodes_merge */
    struct header header;
    unsigned line;
    char cause[CONFIG_ERROR_BYTES];
};

/* Returns the word at `index`, with the rest of the line. Past the last word, returns "". */
static char *word_at(char *line, size_t index)
{
    for (line += strspn(line, BLANKS); *line && index > 0; index--) {
        line += strcspn(line, BLANKS);
        line += strspn(line, BLANKS);
    }
    return line;
}

static bool starts_with_word(const char *text, const char *word)
{
    return strcspn(text, BLANKS) == strlen(word) && strncasecmp(text, word, strlen(word)) == 0;
}

/* Counts the words of any line, and finds those that would make it a header. */
static struct header scan_words(char *line)
{
    struct header header = {.list_column = NO_COLUMN, .count_column = NO_COLUMN};
    for (char *word = word_at(line, 0); *word; word = word_at(word, 1), header.columns++) {
        if (starts_with_word(word, "NODELIST") || starts_with_word(word, "HOSTNAMES"))
            header.list_column = header.columns;
        else if (starts_with_word(word, "NODES"))
            header.count_column = header.columns;
        header.has_reservation |= starts_with_word(word, "RESERVATION");
    }
    return header;
}

/* "sinfo --long" prints the time above its header. */
static bool is_timestamp(const char *line)
{
    const char *end = strptime(line, " %a %b %d %T %Y", &(struct tm){0});
    return end && !end[strspn(end, BLANKS)];
}

/* Returns true for the header of a table that has commas between its columns, or of another column of
 * sinfo's. */
static bool is_other_header(const char *line)
{
    return strstr(line, "NODELIST") || strstr(line, "HOSTNAMES") || strstr(line, "NODE_ADDR");
}

/* Only a comma may separate hosts. Otherwise the words of a table without its header would pass for hosts. */
static int read_list(struct parser *parser, char *line)
{
    for (char *word = word_at(line, 0), *next; *(next = word_at(word, 1)); word = next)
        if (word[strcspn(word, BLANKS) - 1] != ',' && *next != ',')
            return REFUSE(parser->cause,
                          "\"%.60s\" has several columns, but there is no header with NODELIST; "
                          "list one host on each line, or " SAVE_PLAIN_LIST,
                          line);
    return nodes_merge(parser->config, line, &parser->seen, parser->cause);
}

/* The row of a partition without nodes lacks its last word. If NODES is not 0, another word is missing. */
static bool has_empty_list(const struct header *header, char *row, size_t words)
{
    return words == header->columns - 1 && header->list_column == words &&
           (header->count_column == NO_COLUMN || starts_with_word(word_at(row, header->count_column), "0"));
}

/* "sinfo --long" has RESERVATION between NODES and its last column, NODELIST. Returns the header without it
 * if it is blank in this row. */
static struct header layout_of_row(struct header header, char *row, size_t words)
{
    if (header.has_reservation && header.list_column == header.columns - 1 && words < header.columns &&
        header.count_column != NO_COLUMN && !has_empty_list(&header, row, words))
        header.list_column = --header.columns - 1;
    return header;
}

static int read_row(struct parser *parser, char *row, size_t words)
{
    const struct header layout = layout_of_row(parser->header, row, words), *header = &layout;
    if (has_empty_list(header, row, words))
        return 0;
    /* Other columns may be blank or have spaces, as REASON does. That cannot move the first column. */
    if (words != header->columns && (header->list_column > 0 || row != word_at(row, 0)))
        return REFUSE(
            parser->cause,
            "this row has %zu columns and the header %zu, so its list of nodes is unclear; " SAVE_PLAIN_LIST,
            words, header->columns);

    char *list = word_at(row, header->list_column);
    list[strcspn(list, BLANKS)] = '\0';
    return nodes_merge(parser->config, list, &parser->seen, parser->cause);
}

static void strip_comment(char *line)
{
    for (char *mark = line; (mark = strpbrk(mark, "#;")); mark++) {
        if (mark == line || strchr(BLANKS, mark[-1])) {
            *mark = '\0';
            return;
        }
    }
}

static int read_line(struct parser *parser, char *line, size_t length)
{
    /* A NUL (as in UTF-16) or a lone CR would hide the rest of the line. */
    const size_t end = strcspn(line, "\r\n");
    if (end + strspn(line + end, "\r\n") < length)
        return REFUSE(parser->cause, "not a line of text; save the file as UTF-8 with LF or CRLF");
    line[end] = '\0';
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    strip_comment(line);

    const struct header words = scan_words(line);
    if (words.list_column != NO_COLUMN) {
        parser->header = words;
        return 0;
    }
    if (!words.columns || is_timestamp(line))
        return 0;
    if (is_other_header(line))
        return REFUSE(parser->cause,
                      "\"%.60s\" is the header of a table that colld cannot read; " SAVE_PLAIN_LIST, line);
    return parser->header.columns > 1 ? read_row(parser, line, words.columns) : read_list(parser, line);
}

static int read_lines(struct config *config, FILE *file, const char *path, char *error)
{
    struct parser parser = {.config = config, .header.list_column = NO_COLUMN};
    CLEANUP(free) char *line = NULL;
    size_t capacity = 0;
    int r = 0;

    for (ssize_t length; r == 0 && (length = getline(&line, &capacity, file)) >= 0; parser.line++)
        r = read_line(&parser, line, (size_t)length);
    if (r < 0)
        snprintf(error, CONFIG_ERROR_BYTES, "%s:%u: %s", path, parser.line, parser.cause);
    else if (!feof(file))
        r = REFUSE(error, "%s: %m", path);
    nodes_forget(parser.seen);
    return r;
}

int nodes_file_read(struct config *config, const char *path, char error[CONFIG_ERROR_BYTES])
{
    /* Opening a FIFO would block, and a device may never end. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return REFUSE(error, "%s is not a regular file", path);
    CLEANUP(fclose) FILE *file = fopen(path, "re");
    if (!file)
        return REFUSE(error, "%s: %m", path);

    const int r = read_lines(config, file, path, error);
    if (r < 0)
        return r;
    if (!config->node_count)
        return REFUSE(error, "%s lists no nodes; fill it, or remove nodes_file if this node stands alone",
                      path);
    for (const struct node *node = config->nodes; node < config->nodes + config->node_count; node++)
        if (node->port != config->port && node->port < FIRST_UNPRIVILEGED_PORT)
            return REFUSE(error, "%s: in \"%s\", the number would be a port; if it counts slots, remove it",
                          path, node->name);
    nodes_sort(config);
    return 0;
}
