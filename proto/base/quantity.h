/* Sizes and durations as people type them. */
#pragma once

#include <stdint.h>

/* "4096", "64K", "64 MiB", "1.5g": units are powers of 1024. Returns 0, -EINVAL or -ERANGE. */
int parse_size(const char *text, uint64_t *bytes);

/* "500ms", "5 s", "1.5min", "2h"; a bare number is seconds. Returns 0, -EINVAL or -ERANGE. */
int parse_duration(const char *text, int64_t *nanoseconds);

/* A whole decimal number from `low` to `high`. Returns 0, -EINVAL or -ERANGE. */
int parse_integer(const char *text, long low, long high, long *value);
