/* The tables of colld.conf's sections and keys. Each key has a default, and either a common type or a parser
 * and a printer of its own. */
#pragma once

#include "daemon/config/lists.h"
#include "daemon/config/value.h"

#define SECTION_KEYS_MAX 12

/* Each common type, and the C type of the field that holds it. */
enum key_type {
    KEY_BOOLEAN, /* bool */
    KEY_NUMBER, /* uint32_t */
    KEY_DURATION, /* int64_t */
    KEY_TIMEOUT, /* int64_t */
    KEY_DELAY, /* uint64_t */
    KEY_RATE, /* uint64_t; 0 is printed as "none" */
};

struct key {
    const char *name;
    const char *default_text; /* the default value; NULL if omitting the key sets nothing */
    /* These two override `type`. rule_print and user_print print their sections whole, and use neither
     * `print` nor `type`. */
    int (*parse)(struct config *config, const struct value *value);
    void (*print)(const struct config *config, FILE *file);
    word_classifier *classify; /* NULL unless the value is a list */
    bool (*is_derived)(const struct config *config); /* whether another key gave the value; may be NULL */
    bool is_ignored; /* a file may set it, but it has no effect; it is never printed */

    enum key_type type;
    size_t offset; /* of its field, in struct config or in the section's instance */
    const char *what; /* for KEY_NUMBER, the arguments of value_number */
    uint32_t low, high;

    enum auto_figure auto_figure; /* if not 0, the key may be "auto", which is parsed as `tcp_text` */
    const char *tcp_text;
};

#define FIELD(key_type, field) .type = (key_type), .offset = offsetof(struct config, field)
#define NUMBER(holder, field, noun, from, to) \
    .type = KEY_NUMBER, .offset = offsetof(holder, field), .what = (noun), .low = (from), .high = (to)

struct section {
    const char *name;
    const char *heading; /* as messages show it */
    struct key keys[SECTION_KEYS_MAX + 1]; /* terminated by a key with no name */
    void *(*instance)(struct config *config); /* returns the named instance being parsed; NULL if fixed */
};

extern const struct section daemon_section, cluster_section, tuning_section, limits_section, metrics_section,
    rule_section, user_section;

/* Sections and keys are parsed in table order, not file order, so a key may depend on earlier ones. The
 * first FIXED_SECTIONS have one instance each. The others have named instances, as in [user alice]. */
#define FIXED_SECTIONS 5
extern const struct section *const sections[FIXED_SECTIONS + 2];

/* Returns the section's index in `sections`, or -EINVAL with a suggestion in `error`. */
int section_find(const char *name, char error[CONFIG_ERROR_BYTES]);

/* Returns the key's index in section->keys, or -EINVAL with a suggestion in `error`. `section` is NULL for
 * a key above the first heading, which is always an error. */
int key_find(const struct section *section, const char *name, char error[CONFIG_ERROR_BYTES]);

/* Parses `value` into `config`. Returns 0, or -errno with value->error set. */
int key_parse(const struct section *section, const struct key *key, struct config *config,
              const struct value *value);

/* Prints the value that a key of a fixed section has in `config`. */
void key_print(const struct key *key, const struct config *config, FILE *file);
