/* Parses colld-bench's command line. */
#pragma once

#include "client/bench/measure.h"

#define SIZES_MAX 16384
#define ALL_ROOTS (-2)

enum placement {
    OUT_OF_PLACE,
    IN_PLACE,
    PLACEMENTS,
};

struct options {
    const struct collective *collective;
    size_t sizes[SIZES_MAX]; /* bytes */
    size_t size_count;
    const struct type *type; /* NULL for all */
    const struct op *op; /* NULL for all */
    long root; /* or ALL_ROOTS or ROTATING_ROOT */
    enum placement first_placement, last_placement;
    struct effort effort;
    bool heap;
    bool persistent;
    bool overlap;
    int64_t work; /* nanoseconds */
    bool json;
};

/* Fills in `options`. Exits after --help, --version or a usage error. */
void options_parse(struct options *options, int argc, char **argv);
