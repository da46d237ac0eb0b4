/* Reads the shim's environment variables. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns true if the variable has a value other than "" and "0". */
static inline bool variable_is_set(const char *name)
{
    const char *value = getenv(name);
    return value && *value && strcmp(value, "0") != 0;
}

enum mode {
    MODE_OFFLOAD,
    MODE_WATCH,
    MODE_UNKNOWN, /* treated as watch, which changes the least */
};

/* Returns the mode that this process's environment asks for. */
static inline enum mode mode_of_environment(void)
{
    const char *value = getenv("COLLD_MODE");
    char word[9], extra;
    const int words = value ? sscanf(value, " %8s %c", word, &extra) : 0;

    if (words < 1 || (words == 1 && strcasecmp(word, "offload") == 0))
        return MODE_OFFLOAD;
    return words == 1 && strcasecmp(word, "watch") == 0 ? MODE_WATCH : MODE_UNKNOWN;
}
