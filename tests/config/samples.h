/* Checks how sample files are parsed, and why they are refused. */
#pragma once

#include "tests/config/scratch.h"

/* A file's text, and part of the expected output or error. */
struct sample {
    const char *text, *expected;
};

/* Returns the output of config_print. The caller frees it. */
char *text_of(const struct config *config);
char *settings_of(const char *text);

void assert_same_settings(const char *text, const char *other);
void assert_path_refused(const char *path, const char *expected);
void assert_refused(const struct sample *samples, size_t count);

static inline const char *pick(const char *const *choices, size_t count)
{
    return choices[(size_t)random() % count];
}
#define PICK(...) pick((const char *[]){__VA_ARGS__}, LENGTH(((const char *[]){__VA_ARGS__})))
