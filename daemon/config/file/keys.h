/* The sections of colld.conf and their keys: the default of each, and how to read and print its value. */
#pragma once

#include "daemon/config/lists.h"
#include "daemon/config/value.h"

#define SECTION_KEYS_MAX 12

struct key {
    const char *name;
    const char *preset; /* NULL if leaving the key out sets nothing */
    int (*parse)(struct config *config, const struct value *value);
    void (*print)(const struct config *config,
                  FILE *file); /* NULL in a rule or a user, which is printed whole */
    word_classifier *classify; /* NULL unless the value is a list */
};

struct section {
    const char *name;
    const char *heading; /* as messages show it */
    struct key keys[SECTION_KEYS_MAX + 1]; /* ends with one that has no name */
};

extern const struct section daemon_section, cluster_section, tuning_section, limits_section, metrics_section,
    rule_section, user_section;

/* Sections and keys are parsed in the order of their tables, whatever the file's, so a key may depend on
 * those before it. A file has one of each of the first FIXED_SECTIONS; the others have names. */
#define FIXED_SECTIONS 5
extern const struct section *const sections[FIXED_SECTIONS + 2];

/* Both return an index, or refuse the name with the likely intent. `section` is NULL above the first heading.
 */
int section_find(const char *name, char error[CONFIG_ERROR_BYTES]);
int key_find(const struct section *section, const char *name, char error[CONFIG_ERROR_BYTES]);
