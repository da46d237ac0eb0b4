/* Parses collctl's command line, driven by the table of verbs. */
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

/* A list of flags ends with an empty entry. Different verbs may have flags with the same name, if those
 * have the same letter and either all or none of them take a value. Different verbs' flags may share a
 * letter on the same condition. */
struct flag {
    const char *name;
    char letter;
    const char *value; /* the value's name in --help, or NULL if it takes none */
    const char *help;
    enum flag_type type;
    size_t offset; /* in struct options */
    long low, high;
    const char *default_value; /* the default value, or NULL */
};

#define SWITCH(field) .type = FLAG_SWITCH, .offset = offsetof(struct options, field)
#define TEXT(field) .type = FLAG_TEXT, .offset = offsetof(struct options, field)
#define DURATION(field) .type = FLAG_DURATION, .offset = offsetof(struct options, field)
#define NUMBER(field, from, to) \
    .type = FLAG_NUMBER, .offset = offsetof(struct options, field), .low = (from), .high = (to)

struct verb {
    const char *name;
    enum exit_code (*run)(const struct options *options);
    const char *needs; /* the name of its required first operand, or NULL */
    size_t operands_max;
    bool takes_rest; /* the first operand and everything after it are passed on unparsed */
    const char *synopsis, *summary, *details, *example;
    struct flag flags[VERB_FLAGS_MAX + 1];
};

/* The first verb is the default. The table ends with an empty entry. */
extern const struct verb verbs[];
extern const struct flag common_flags[];

#define FLAG_USES_MAX 64

/* A parsed command line. Zero it before command_read. */
struct command {
    const struct verb *verb; /* NULL unless named */
    struct options options;
    char *operands[OPERANDS_MAX + 1];
    size_t operand_count;

    /* Flags may come before their verb, so every verb's are recognised. */
    struct flag_use {
        const struct flag *flag; /* the first of this name */
        const char *given; /* "" if it takes no value, NULL if absent */
        bool by_letter;
    } flag_uses[FLAG_USES_MAX];
    size_t flag_use_count;
};

/* Finds the verb and its operands, and sets the options of the common flags. Prints any usage error, and
 * returns EXIT_USAGE for it. */
enum exit_code command_read(struct command *command, int argc, char **argv);

/* Sets the options of the verb's own flags, runs the verb, and returns its exit code. */
enum exit_code command_run(struct command *command);
