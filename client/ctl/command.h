/* Reads the command line by the table of verbs. */
#pragma once

#include "client/ctl/common/verb.h"

#define VERB_FLAGS_MAX 8
#define OPERANDS_MAX 2

enum flag_type {
    FLAG_SWITCH,
    FLAG_TEXT,
    FLAG_NUMBER,
    FLAG_DURATION,
};

/* A list of flags ends with an empty one. Verbs may have flags of one name, if those have the same letter and
 * either all or none take a value. Flags of different verbs may share a letter on the same terms. */
struct flag {
    const char *name;
    char letter;
    const char *value; /* what its value is called, if it takes one */
    const char *help;
    enum flag_type type;
    size_t offset; /* in struct options */
    long low, high;
    const char *usual; /* its value unless it is given */
};

#define SWITCH(field) .type = FLAG_SWITCH, .offset = offsetof(struct options, field)
#define TEXT(field) .type = FLAG_TEXT, .offset = offsetof(struct options, field)
#define DURATION(field) .type = FLAG_DURATION, .offset = offsetof(struct options, field)
#define NUMBER(field, from, to) \
    .type = FLAG_NUMBER, .offset = offsetof(struct options, field), .low = (from), .high = (to)

struct verb {
    const char *name;
    enum outcome (*run)(const struct options *options);
    const char *needs; /* what its first operand is called, if it must have one */
    size_t operands_max;
    bool takes_rest; /* instead, the words from its first operand on are passed on unread */
    const char *synopsis, *summary, *details, *example;
    struct flag flags[VERB_FLAGS_MAX + 1];
};

/* The first is the default, and the last is empty. */
extern const struct verb verbs[];
extern const struct flag common_flags[];

#define SPELLINGS_MAX 64

/* Starts as zeros. */
struct command {
    const struct verb *verb; /* NULL unless named */
    struct options options;
    char *operands[OPERANDS_MAX + 1];
    size_t operand_count;

    /* Flags may come before their verb, so every verb's are recognised. */
    struct spelling {
        const struct flag *flag; /* the first of this name */
        const char *given; /* "" if it takes no value, NULL if absent */
        bool by_letter;
    } spellings[SPELLINGS_MAX];
    size_t spelling_count;
};

/* Finds the verb and its operands, and sets the options of the common flags. */
enum outcome command_read(struct command *command, int argc, char **argv);

/* Sets the options of the verb's own flags, and runs it. */
enum outcome command_run(struct command *command);
