/* Every key of colld.conf: where it goes, its default, and how to read and print its value. */
#pragma once

#include "daemon/config/config.h"

struct value {
    const char *text; /* without comment or quotes */
    const char *file; /* the one it was written in */
    char *error; /* CONFIG_ERROR_BYTES, for the reason to refuse it */
};

struct key {
    const char *section;
    const char *name;
    const char *preset;
    int (*parse)(struct config *config, const struct value *value);
    void (*print)(const struct config *config, FILE *file);
};

/* Grouped by section. Values are parsed in this order, whatever the file's, so a key may depend on those
 * before it. */
extern const struct key config_keys[];
extern const size_t config_key_count;
