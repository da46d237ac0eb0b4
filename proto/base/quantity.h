/* Parses and formats sizes, durations and rates.
 *
 * A formatted value from 0 to 2^62 - 1 parses back exactly, so round a measurement before formatting it. */
#pragma once

#include <stdint.h>

#define QUANTITY_BYTES 32

/* "4096", "64K", "64 MiB", "1.5g": units are powers of 1024. Returns 0, -EINVAL or -ERANGE. */
int parse_size(const char *text, uint64_t *bytes);

/* "15us", "500ms", "5 s", "1.5min", "2h"; a bare number is seconds. Returns 0, -EINVAL or -ERANGE. */
int parse_duration(const char *text, int64_t *nanoseconds);

/* "10Gbit/s", "400mbit", "10Gbps", "1.2GB/s", "900MiB/s": k, M, G and T are powers of 1000, and Ki, Mi, Gi
 * and Ti of 1024. Returns 0, -EINVAL, -ERANGE, or -EDOM for what could be bits or bytes: "10", "10G",
 * "10gb". */
int parse_rate(const char *text, uint64_t *bytes_per_second);

/* A whole decimal number from `low` to `high`. Returns 0, -EINVAL or -ERANGE. */
int parse_integer(const char *text, long low, long high, long *value);

/* Writes a size such as "1.5M", and returns `text`. */
const char *format_size(uint64_t bytes, char text[QUANTITY_BYTES]);

/* Writes a duration such as "15us", and returns `text`. */
const char *format_duration(int64_t nanoseconds, char text[QUANTITY_BYTES]);

/* Writes a rate such as "10Gbit/s", and returns `text`. */
const char *format_rate(uint64_t bytes_per_second, char text[QUANTITY_BYTES]);
