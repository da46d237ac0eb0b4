/* The results, as nccl-tests' table, a row at a time, or as one JSON document at the end. */
#pragma once

#include <jansson.h>

#include "client/bench/options.h"

struct report {
    const struct options *options;
    json_t *document; /* NULL for a table */
    double busbw_total;
    long busbw_count;
};

void report_begin(struct report *report, const struct options *options, int ranks);
void report_row(struct report *report, const struct trial *trial, const struct measurement row[PLACEMENTS]);
void report_end(struct report *report, int64_t wrong);
