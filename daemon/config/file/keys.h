/* The tables of colld.conf's sections and keys. Each key has a default, a parser and a printer. */
#pragma once

#include "daemon/config/lists.h"
#include "daemon/config/value.h"

#define SECTION_KEYS_MAX 12

struct key {
    const char *name;
    const char *default_text; /* the default value; NULL if omitting the key sets nothing */
    int (*parse)(struct config *config, const struct value *value);
    /* NULL in [rule] and [user], which rule_print and user_print print whole. */
    void (*print)(const struct config *config, FILE *file);
    word_classifier *classify; /* NULL unless the value is a list */
};

struct section {
    const char *name;
    const char *heading; /* as messages show it */
    struct key keys[SECTION_KEYS_MAX + 1]; /* terminated by a key with no name */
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
