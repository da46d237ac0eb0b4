/* Gathers what the lines of colld.conf say of each key, without parsing the values. */
#pragma once

#include "daemon/algorithms/choice.h"
#include "daemon/config/file/keys.h"

struct setting {
    char *text; /* NULL if the file does not have the key */
    char *comment; /* the rest of the line from its prefix on, or NULL */
    unsigned line;
};

/* One rule or user, or all that the file says under the headings of a fixed section. */
struct passage {
    const struct section *section;
    char name[RULE_NAME_BYTES]; /* a rule's or a user's */
    unsigned line; /* of the heading with that name */
    struct setting settings[SECTION_KEYS_MAX]; /* one for each of the section's keys */
};

struct reader {
    /* Where and why the file is refused. */
    unsigned line;
    char reason[CONFIG_ERROR_BYTES];

    FILE *file;
    int status;
    struct passage *current;
    char *comment; /* that of the line being read, or NULL */

    size_t passage_count, rule_count, user_count;
    struct passage passages[FIXED_SECTIONS + RULES_MAX + USERS_MAX]; /* the fixed first, then in order */
};

/* It starts as if it had read an empty file. NULL if out of memory. */
struct reader *reader_new(void);
void reader_free(struct reader *reader);
DEFINE_CLEANUP(struct reader *, reader_free)

/* Borrows `file`. */
int reader_gather(struct reader *reader, FILE *file);
