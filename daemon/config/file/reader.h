/* The first pass over colld.conf: collects the text of each key, without parsing the values. */
#pragma once

#include "daemon/algorithms/choice.h"
#include "daemon/config/file/keys.h"

struct setting {
    char *text; /* NULL if the file does not have the key */
    char *comment; /* the trailing comment, including its "#" or ";", or NULL */
    unsigned line;
};

/* The unparsed settings of one section. Repeated headings of a fixed section share one of these. */
struct raw_section {
    const struct section *section;
    char name[RULE_NAME_BYTES]; /* only for a rule or a user */
    unsigned line; /* of the rule's or user's heading */
    struct setting settings[SECTION_KEYS_MAX]; /* one for each of the section's keys */
};

struct reader {
    /* The line and message of the error, after a failure. */
    unsigned line;
    char reason[CONFIG_ERROR_BYTES];

    FILE *file;
    int status;
    struct raw_section *current;
    char *comment; /* the trailing comment of the current line, or NULL */

    size_t section_count, rule_count, user_count;
    struct raw_section sections[FIXED_SECTIONS + RULES_MAX + USERS_MAX]; /* fixed first, then in file order */
};

/* Returns a reader in the state that an empty file would give, or NULL if out of memory. */
struct reader *reader_new(void);

/* Frees the reader and the text it collected. Accepts NULL. */
void reader_free(struct reader *reader);
DEFINE_CLEANUP(struct reader *, reader_free)

/* Reads all of `file`, which it borrows. Returns 0, or -errno with reader->line and reader->reason set. */
int reader_gather(struct reader *reader, FILE *file);
