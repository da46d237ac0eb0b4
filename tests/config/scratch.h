/* What the tests of the configuration share: a directory for their files, and cmocka. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "daemon/config/config.h"

#include <cmocka.h>

#define assert_contains(text, part) \
    do { \
        if (!strstr(text, part)) \
            assert_string_equal(text, part); \
    } while (0)

/* A group's setup and teardown: the tests run in a new directory. */
int scratch_enter(void **state);
int scratch_leave(void **state);

void scratch_write(const char *path, const char *text, mode_t mode);

/* Loads `text`, which must be valid, as colld.conf. */
struct config *scratch_load(const char *text);
